"""A stand-in provider on loopback, with models of known quality, for the demo and the tests."""

from mtjudge.simulator.dialects import Completion, Prompt
from mtjudge.simulator.models import SimulatedModel
from mtjudge.simulator.server import Bill, Simulator

__all__ = ["Bill", "Completion", "Prompt", "SimulatedModel", "Simulator"]
