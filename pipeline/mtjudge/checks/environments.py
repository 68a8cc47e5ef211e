"""The benches that carry out their own tools, in place of a model's `run_tools`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mtjudge.benches.agentbench import COMMIT, ON_SQLITE, ROUNDS
from mtjudge.checks import agentbench
from mtjudge.config.definitions import Question


class Environment(NamedTuple):
    name: str
    """Results are stored under this, so a change in what `run` returns needs a new name."""
    run: Callable[[Question, Sequence[dict[str, Any]], dict[str, Any]], str]
    """Given the messages so far, in OpenAI's form, and a call's arguments, return its result.

    It may block, and it keeps no state. An OSError means that the fault is not the model's.
    """
    final_tool: str
    """A reply that calls this is the answer."""
    max_steps: int


ENVIRONMENTS = {ON_SQLITE: Environment(ON_SQLITE, agentbench.run, COMMIT, ROUNDS)}
