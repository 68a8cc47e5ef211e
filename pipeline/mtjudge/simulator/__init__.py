"""A stand-in provider on loopback, with models of known quality: for demo, tests and benchmarks."""

from mtjudge.simulator.dialects import Completion, Prompt
from mtjudge.simulator.limits import Limits
from mtjudge.simulator.models import SimulatedModel
from mtjudge.simulator.server import Bill, Simulator

__all__ = ["Bill", "Completion", "Limits", "Prompt", "SimulatedModel", "Simulator"]
