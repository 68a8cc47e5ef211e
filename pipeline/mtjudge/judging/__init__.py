"""The ways of judging: how a request is built and a value is read. Nothing here does I/O."""

from mtjudge.config.definitions import BenchDefaults, JudgeDefinition
from mtjudge.judging.criteria import CriteriaMethod, with_checklists
from mtjudge.judging.grade import GradeMethod, PassFailMethod
from mtjudge.judging.logprobs import LogprobsGrade, LogprobsVerdict
from mtjudge.judging.method import Method, Shown
from mtjudge.judging.one_token import OneTokenVerdict
from mtjudge.judging.reading import Reading
from mtjudge.judging.steps import read_step
from mtjudge.judging.structured import JsonCriteria, JsonGrade, JsonPassFail, JsonVerdict
from mtjudge.judging.verdict import VerdictMethod
from mtjudge.providers.values import Messages, Reply

METHODS: tuple[type[Method], ...] = (
    OneTokenVerdict,
    *(JsonCriteria, JsonPassFail, JsonGrade, JsonVerdict),
    *(LogprobsGrade, LogprobsVerdict),
    *(CriteriaMethod, PassFailMethod, GradeMethod, VerdictMethod),
)
"""The first that serves is used, so a more particular method goes before these."""


def method_for(bench: BenchDefaults, judge: JudgeDefinition, models: int) -> Method:
    judge = with_checklists(bench, judge) if models == 1 else judge
    fitting = (each for each in METHODS if each.serves(judge, models) and each.suits(bench, judge))
    return next(fitting)(bench, judge)


class Methods(dict[int, Method]):
    """A judge's method for each number of models that it is shown, made when first needed."""

    def __init__(self, bench: BenchDefaults, judge: JudgeDefinition) -> None:
        self._bench, self._judge = bench, judge

    def __missing__(self, models: int) -> Method:
        return self.setdefault(models, method_for(self._bench, self._judge, models))

    def __reduce__(self) -> tuple[object, ...]:
        """Leave out the prompts that the methods have kept."""
        return Methods, (self._bench, self._judge)


def read_reply(methods: Methods | None, reply: Reply, prompt: Messages, shown: Shown) -> Reading:
    """Read a judge's reply or, with no `methods`, a model's answer."""
    if methods is None:
        return read_step(reply, prompt)
    return methods[len(shown)].read(reply, prompt, shown)
