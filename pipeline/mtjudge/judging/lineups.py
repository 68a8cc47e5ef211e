"""Who meets whom."""

from collections.abc import Collection, Sequence
from itertools import permutations
from typing import NamedTuple

from mtjudge.config.schema import Mode

NOBODY = 0


class Lineup(NamedTuple):
    """The version ids behind one result. With no judge it is an answer; with no opponent, a grade.

    In a verdict `model` is shown first, so each pair has two lineups.
    """

    judge: int
    model: int
    opponent: int = NOBODY

    @property
    def caller(self) -> int:
        return self.judge or self.model

    @property
    def models(self) -> tuple[int, ...]:
        return (self.model, self.opponent) if self.opponent else (self.model,)


def lineups(
    modes: Collection[Mode], judges: Sequence[int], models: Sequence[int], baseline: int | None
) -> list[Lineup]:
    """What is wanted for each turn of each question."""
    judged = [(model, NOBODY) for model in models] if "single" in modes else []
    judged += [
        (first, second)
        for first, second in permutations(models, 2)
        if "pairwise-all" in modes or ("pairwise-baseline" in modes and baseline in (first, second))
    ]
    answers = [Lineup(NOBODY, model) for model in models]
    return answers + [Lineup(judge, *shown) for judge in judges for shown in judged]
