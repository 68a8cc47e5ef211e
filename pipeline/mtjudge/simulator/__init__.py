"""A stand-in provider on loopback, with models of known quality: for demo, tests and benchmarks."""

from mtjudge.simulator.batches import Batch
from mtjudge.simulator.limits import Limits
from mtjudge.simulator.models import SimulatedModel
from mtjudge.simulator.protocols import Bill, Completion, Prompt
from mtjudge.simulator.server import Simulator

__all__ = ["Batch", "Bill", "Completion", "Limits", "Prompt", "SimulatedModel", "Simulator"]
