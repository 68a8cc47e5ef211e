"""How large the next round of an adaptive tournament is, and when there is none. No I/O."""

import math
from typing import NamedTuple

import numpy as np

from mtjudge.planning.adaptive.pairing import Picker
from mtjudge.planning.adaptive.state import Board, Bools, Floats, Ints

_ROUNDS = 8
# A model whose place is in doubt plays up to half as much again as one whose place is clear.
_FOCUS = 0.5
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
    behind = picker.open.any(axis=1) & (2 * board.played + 1 < np.median(board.played))
    if target:
        goals, size = _for_width(board, target, picker.open, behind), allowed.left
    else:
        goals, size = _for_share(board, allowed, behind)
    return picker.pick(goals, min(size, allowed.left), allowed.least, allowed.spare)


def _for_share(board: Board, allowed: Allowance, behind: Bools) -> tuple[Floats, int]:
    """How many matches each model should have, and the most that the round may hold."""
    average = 2 * allowed.total // board.models + 2
    if (newcomers := behind & (board.played < average)).any():
        # Small rounds find a newcomer's level before most of its matches are spent.
        steps = np.maximum(3 * board.played, max(3, average // 24))
        return np.where(newcomers, np.minimum(steps, float(average)), 0.0), allowed.left
    # Out of reach, so that only their proportions count.
    goals = board.all_pairs * (1 + _FOCUS * board.doubt())
    return goals, max(board.models - 1, math.ceil(allowed.total / _ROUNDS))


def _for_width(board: Board, target: Target, open_: Ints, behind: Bools) -> Floats:
    """How many matches each model should have after this round. 0 where it has enough."""
    played, rated = board.played, np.isfinite(target.widths)
    first = np.clip((_WIDTH_OF_ONE_MATCH / target.width) ** 2 / 4, 2, max(2, board.slots))
    widths = np.where(rated, target.widths, 0)
    excess = widths / _reachable(board, target.width, widths, open_)
    # A model that the judge never gives a verdict on would else play all of its matches.
    wasted = played - board.by_pair(board.outcomes()[0]).sum(axis=1)
    excess[~rated & (wasted < first)] = np.inf
    excess[~open_.any(axis=1)] = 0
    wide = excess > 1
    if (wide & behind).any():
        wide &= behind
    elif wide.any():
        # One that only just passes would often fail after the next fit, and cost another round.
        wide = excess > _NEAR_THE_TARGET
    growth = np.clip(excess**2, _LEAST_GROWTH, _MOST_GROWTH)
    goals: Floats = wide * np.ceil(np.maximum(first, growth * played))
    return goals


def _reachable(board: Board, width: float, widths: Floats, open_: Ints) -> Floats:
    """For each model, the width that was asked for, or else one near the best that it can get."""
    learned, to_learn = board.information(board.met), board.information(open_)
    # The width that it would have after all of its matches.
    floor = widths * np.sqrt(1 - board.reducible() * to_learn / (learned + to_learn))
    # Where most models cannot reach the target, narrowing the others further gains nothing.
    floor = np.maximum(floor, np.median(floor))
    return np.where(floor < width, width, _NEAR_THE_FLOOR * floor)
