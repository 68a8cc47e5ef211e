"""How large the next round of an adaptive tournament is, and when there is none. No I/O."""

import math
from typing import NamedTuple

import numpy as np

from mtjudge.analysis.adaptive_board import Board, Bools, Floats, Ints
from mtjudge.analysis.adaptive_picks import Picker

_ROUNDS, _ROUNDS_TO_CATCH_UP = 8, 3
# The width in Elo points that one match between equals gives. It falls with the root of the count.
_WIDTH_OF_ONE_MATCH = 2 * 1.96 * 2 * 400 / math.log(10)
_LEAST_GROWTH, _MOST_GROWTH = 1.4, 2.0
_NEAR_THE_FLOOR, _NEAR_THE_TARGET = 1.1, 0.93


class Target(NamedTuple):
    width: float
    widths: Floats
    """Of each model's interval now. Infinite where it has none."""


class Allowance(NamedTuple):
    total: int
    least: int
    """Each model's own part of the total. It gets that many, however much others have played."""
    left: int
    spare: int
    """What the total leaves once every model has its part. Negative where it is overdrawn."""


def allowance(played: Ints, slots: int, share: float | None) -> Allowance:
    """`played` counts each model's matches. Every match that is picked lowers `left` by one."""
    models, begun = len(played), int(played.sum()) // 2
    all_pairs = slots * models * (models - 1) // 2
    total = all_pairs if share is None else math.floor(round(share * all_pairs, 6))
    least = max(total // max(1, models), int(begun > total))
    lacking = int(np.maximum(0, least - played).sum())
    return Allowance(total, least, max(total - begun, lacking), total - begun - lacking)


def choose(
    board: Board,
    share: float | None,
    seed: int,
    target: Target | None = None,
    barred: Ints | None = None,
) -> Ints:
    """Rows like `board.matches`; none once the tournament is over. `barred` includes those."""
    allowed = allowance(board.played, board.slots, share)
    if not allowed.left:
        return np.empty((0, 3), np.intp)
    picker = Picker(board, board.matches if barred is None else barred, seed)
    open_ = picker.open.sum(axis=1)
    behind = (open_ > 0) & (board.played < np.median(board.played) / 2)
    if target:
        goals, size = _goals(board, target, open_, behind), allowed.left
    else:
        goals = np.full(board.models, float(board.all_pairs))
        size = min(allowed.left, _size(allowed, board.models, int(behind.sum())))
    return picker.pick(goals, size, allowed.least, allowed.spare)


def _size(allowed: Allowance, models: int, behind: int) -> int:
    size = max(models - 1, math.ceil(allowed.total / _ROUNDS))
    if behind:
        # Small rounds find a newcomer's level before most of its matches are spent.
        return min(size, behind * max(2, math.ceil(allowed.least / _ROUNDS_TO_CATCH_UP)))
    return size


def _goals(board: Board, target: Target, open_: Ints, behind: Bools) -> Floats:
    """How many matches each model should have after this round. 0 where it has enough."""
    played, widths = board.played, np.minimum(target.widths, 1e6)
    reducible = board.reducible()
    # The width that it would have after all of its matches.
    floor = widths * np.sqrt(1 - reducible * open_ / np.maximum(1, played + open_))
    gains = (open_ > 0) & ((floor < target.width) | (widths > _NEAR_THE_FLOOR * floor))
    gains |= (open_ > 0) & np.isinf(target.widths)
    wide = gains & (widths > target.width)
    if (wide & behind).any() and _only_newcomers(board, wide & behind):
        wide &= behind
    elif wide.any():
        # One that only just passes would often fail after the next fit, and cost another round.
        wide = gains & (widths > _NEAR_THE_TARGET * target.width)
    growth = np.clip((widths / target.width) ** 2, _LEAST_GROWTH, _MOST_GROWTH)
    first = np.clip((_WIDTH_OF_ONE_MATCH / target.width) ** 2 / 4, 2, max(2, board.slots))
    goals: Floats = wide * np.ceil(np.maximum(first, growth * played))
    return goals


def _only_newcomers(board: Board, which: Bools) -> bool:
    return True
