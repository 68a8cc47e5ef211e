"""Which models each judge grades, and which it compares."""

from collections.abc import Collection, Mapping, Sequence
from itertools import permutations

from mtjudge.config.schema import Mode
from mtjudge.store.keys import NOBODY, Lineup

Lineups = dict[Lineup, tuple[str, ...] | None]
"""What is wanted for each turn, with the categories where it is wanted: None for all, and
none where single results are picked."""


def lineups(
    modes: Collection[Mode],
    judges: Sequence[int],
    models: Sequence[int],
    baselines: Mapping[int, tuple[str, ...] | None],
) -> Lineups:
    """`baselines` gives the categories of each. One need not be among the models."""
    shown: dict[tuple[int, int], tuple[str, ...] | None] = {}
    for baseline, categories in baselines.items():
        for model in (model for model in models if model != baseline):
            # Two baselines meet in the categories of both.
            where = categories and (*(shown.get((model, baseline)) or ()), *categories)
            shown[model, baseline] = shown[baseline, model] = where
    if "pairwise-adaptive" in modes:
        shown = dict.fromkeys(permutations(models, 2), ()) | shown
    if "pairwise-all" in modes:
        shown |= dict.fromkeys(permutations(models, 2))
    if "single" in modes:
        shown |= dict.fromkeys((model, NOBODY) for model in models)
    answering = dict(baselines) | dict.fromkeys(models)
    answers = {Lineup(NOBODY, model): where for model, where in answering.items()}
    return answers | {Lineup(j, *pair): where for j in judges for pair, where in shown.items()}
