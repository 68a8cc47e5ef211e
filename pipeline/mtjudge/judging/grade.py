"""Grading: the judge gives one model's answer a score on a scale, or a pass or a fail."""

from mtjudge.config.definitions import JudgeDefinition
from mtjudge.judging.markers import Context, read_pass, read_score
from mtjudge.judging.method import Method
from mtjudge.judging.reading import Reading


class GradeMethod(Method):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return models == 1

    def value(self, text: str, context: Context) -> Reading | None:
        score = read_score(text, context, self.scale, self.judge.parser)
        return None if score is None else Reading("ok", score=score)


class PassFailMethod(Method):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return models == 1 and bool(judge.pass_fail)

    def value(self, text: str, context: Context) -> Reading | None:
        passes = read_pass(text, context)
        return None if passes is None else Reading("ok", score=float(passes))
