"""The size of an adaptive tournament's next round, and the rule for stopping. No I/O."""

import math
from typing import NamedTuple

import numpy as np

from mtjudge.planning.adaptive.pairing import RoundBuilder
from mtjudge.planning.adaptive.state import Bools, Floats, Ints, TournamentState

_ROUNDS = 8
# A model whose place is in doubt plays up to half as much again as one whose place is clear.
_FOCUS = 0.5
# One match between equals gives this width in Elo points, which falls with the root of the count.
_WIDTH_OF_ONE_MATCH = 2 * 1.96 * 2 * 400 / math.log(10)
_LEAST_GROWTH, _MOST_GROWTH = 1.4, 2.0
_NEAR_THE_FLOOR, _NEAR_THE_TARGET = 1.1, 0.93


class Target(NamedTuple):
    width: float
    widths: Floats
    """This is the width of each model's interval now, or infinity where it has none."""


class Allowance(NamedTuple):
    """The numbers of matches that a share of all pairs allows."""

    total: int
    least: int
    """Every model gets this many, however much the others have played."""
    left: int
    spare: int
    """This is left once every model has `least`. It is negative if that exceeds the total."""


def allowance(played: Ints, slots: int, share: float | None) -> Allowance:
    """Count what is allowed, from each model's matches. Every new match lowers `left` by one."""
    models, begun = len(played), int(played.sum()) // 2
    all_pairs = slots * models * (models - 1) // 2
    total = all_pairs if share is None else math.floor(round(share * all_pairs, 6))
    least = max(total // max(1, models), int(begun > total))
    lacking = int(np.maximum(0, least - played).sum())
    return Allowance(total, least, max(total - begun, lacking), total - begun - lacking)


def choose(
    state: TournamentState,
    share: float | None,
    seed: int,
    target: Target | None = None,
    excluded: Ints | None = None,
) -> Ints:
    """Return the next round, as rows like `state.matches`. `excluded` must include those rows."""
    allowed = allowance(state.played, state.slots, share)
    if not allowed.left:
        return np.empty((0, 3), np.intp)
    builder = RoundBuilder(state, state.matches if excluded is None else excluded, seed)
    behind = builder.open.any(axis=1) & (2 * state.played + 1 < np.median(state.played))
    if target:
        goals, size = _for_width(state, target, builder.open, behind), allowed.left
    else:
        goals, size = _for_share(state, allowed, behind)
    return builder.pick(goals, min(size, allowed.left), allowed.least, allowed.spare)


def _for_share(state: TournamentState, allowed: Allowance, behind: Bools) -> tuple[Floats, int]:
    """Return how many matches each model should have, and the most that the round may hold."""
    average = 2 * allowed.total // state.models + 2
    if (newcomers := behind & (state.played < average)).any():
        # Small rounds find a newcomer's level before most of its matches are spent.
        steps = np.maximum(3 * state.played, max(3, average // 24))
        return np.where(newcomers, np.minimum(steps, float(average)), 0.0), allowed.left
    # These goals are out of reach, so that only their proportions count.
    goals = state.all_pairs * (1 + _FOCUS * state.rank_uncertainty())
    return goals, max(state.models - 1, math.ceil(allowed.total / _ROUNDS))


def _for_width(state: TournamentState, target: Target, open_: Ints, behind: Bools) -> Floats:
    """Return how many matches each model should have after this round, or 0 if it has enough."""
    played, rated = state.played, np.isfinite(target.widths)
    first = np.clip((_WIDTH_OF_ONE_MATCH / target.width) ** 2 / 4, 2, max(2, state.slots))
    widths = np.where(rated, target.widths, 0)
    excess = widths / _reachable(state, target.width, widths, open_)
    # A model that the judge never gives a verdict on would else play all of its matches.
    wasted = played - state.by_pair(state.outcomes()[0]).sum(axis=1)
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


def _reachable(state: TournamentState, width: float, widths: Floats, open_: Ints) -> Floats:
    """Return for each model the width that was asked for, or one near the best it can get."""
    learned, to_learn = state.information(state.met), state.information(open_)
    # This is the width that it would have after all of its matches.
    floor = widths * np.sqrt(1 - state.reducible_variance() * to_learn / (learned + to_learn))
    # Where most models cannot reach the target, narrowing the others further gains nothing.
    floor = np.maximum(floor, np.median(floor))
    return np.where(floor < width, width, _NEAR_THE_FLOOR * floor)
