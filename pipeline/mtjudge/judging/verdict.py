"""Pairwise judging: the judge says which of two models' answers is better."""

from mtjudge.config.definitions import JudgeDefinition
from mtjudge.judging.markers import Context, read_verdict
from mtjudge.judging.method import Method
from mtjudge.judging.reading import Reading


class VerdictMethod(Method):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return models == 2

    def value(self, text: str, context: Context) -> Reading | None:
        verdict = read_verdict(text, context, self.judge.parser)
        return verdict and Reading("ok", choice=verdict.choice, weight=verdict.weight)
