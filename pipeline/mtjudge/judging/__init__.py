"""The ways of judging: how a request is built and a value is read. Nothing here does I/O."""

from mtjudge.config.definitions import BenchDefaults, JudgeDefinition
from mtjudge.judging.grade import GradeMethod
from mtjudge.judging.method import Method
from mtjudge.judging.verdict import VerdictMethod

METHODS: tuple[type[Method], ...] = (GradeMethod, VerdictMethod)
"""The first that serves is used, so a more particular method goes before these."""


def method_for(bench: BenchDefaults, judge: JudgeDefinition, models: int) -> Method:
    return next(method for method in METHODS if method.serves(judge, models))(bench, judge)
