"""Playing each match in one order, which its question decides. No I/O."""

from collections.abc import Container

import numpy as np

from mtjudge.config.definitions import digest
from mtjudge.planning.result_grid import ResultGrid, State


def shows_baseline_first(asked: str) -> bool:
    """Toss a coin that is seeded by the user's message. A change would pay for verdicts again."""
    return int(digest(asked), 16) % 2 == 0


def keep_one_order(grid: ResultGrid, baselines: Container[int]) -> None:
    """Where both orders are wanted, pick one: the order that is stored, or else the seeded one.

    Between two other models, the one that was stored first stands in for the baseline.
    """
    tosses = (shows_baseline_first(grid.questions[key].turns[n - 1]) for key, n in grid.turns)
    heads = np.fromiter(tosses, bool)
    for one, lineup in enumerate(grid.lineups):
        first, second = lineup.model_id, lineup.opponent_id
        other = grid.column_of.get(lineup._replace(model_id=second, opponent_id=first))
        if other is None or (first not in baselines, first) > (second not in baselines, second):
            continue
        both = grid.wanted[:, one] & grid.wanted[:, other]
        has_one, has_other = (grid.states[:, column] != State.ABSENT for column in (one, other))
        takes_one = np.where(has_one == has_other, heads, has_one)
        grid.wanted[both, one], grid.wanted[both, other] = takes_one[both], ~takes_one[both]
        grid.as_picks([one, other])
