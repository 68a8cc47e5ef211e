"""The definitions of what is no chat model: a Python function, a web service or a check."""

from collections.abc import Sequence

from mtjudge.config.definitions import JudgeDefinition, ModelDefinition, Question
from mtjudge.config.schema import CallerSpec
from mtjudge.config.sweep import Origin
from mtjudge.config.yaml_file import KeyPath


def define_own(
    caller: CallerSpec, origin: Origin, keys: KeyPath, questions: Sequence[Question]
) -> ModelDefinition | JudgeDefinition:
    raise NotImplementedError
