"""Playing each match in one order: as AlpacaEval does, or as `orders: one` does. No I/O."""

from collections import defaultdict
from collections.abc import Container, Iterable

import numpy as np

from mtjudge.config.definitions import digest
from mtjudge.planning.adaptive.state import Ints
from mtjudge.planning.bound_sweep import BoundSweep
from mtjudge.planning.result_grid import Mask, ResultGrid, State
from mtjudge.store.keys import ResultKey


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


def want_one_order(sweep: BoundSweep, grid: ResultGrid) -> None:
    """Leave one verdict of each match wanted, where its judge plays one order."""
    grid.wanted = _alternated(sweep, grid, grid.wanted)
    grid.as_picks(_columns(sweep, grid)[0].ravel().tolist())


def in_one_order(sweep: BoundSweep, grid: ResultGrid, keys: Iterable[ResultKey]) -> set[ResultKey]:
    """Return one verdict of each of these matches, which are all that a run has picked so far."""
    asked = np.zeros_like(grid.wanted)
    asked[grid.cells(keys)] = True
    chosen = _alternated(sweep, grid, asked)
    grid.ordered |= chosen
    return set(grid.keys(chosen.nonzero()))


def _alternated(sweep: BoundSweep, grid: ResultGrid, wanted: Mask) -> Mask:
    """Keep an order that is stored or chosen. Elsewhere, the model that went first less often does.

    Plain turn-taking could give one model the first place in a whole category or turn. So where the
    two are level, the count there decides, and after that a seeded coin.
    """
    (one, other), coins = _columns(sweep, grid)
    is_wanted = wanted[:, one] | wanted[:, other]
    claims = 2 * grid.states.astype(np.int8) + grid.ordered
    sides = np.sign(claims[:, one] - claims[:, other]) * is_wanted
    leads = defaultdict[object, Ints](lambda: np.zeros(len(one), np.intp))
    groups = [("all", (grid.questions[key].category, turn), turn) for key, turn in grid.turns]
    for side, own in zip(sides, groups, strict=True):
        for group in own:
            leads[group] += side
    is_open = is_wanted & (sides == 0)
    for row in np.flatnonzero(is_open.any(1)):
        behind = [-np.sign(leads[group]) for group in groups[row]]
        side = np.select([each != 0 for each in behind], behind, coins) * is_open[row]
        sides[row] += side
        for group in groups[row]:
            leads[group] += side
    chosen = wanted.copy()
    chosen[:, one], chosen[:, other] = sides > 0, sides < 0
    return chosen


def _columns(sweep: BoundSweep, grid: ResultGrid) -> tuple[Ints, Ints]:
    """Return the two columns of each pair that plays one order, and its coin: 1 or -1.

    The coin goes by names, since ids differ between databases. Samples take turns.
    """
    names = {id_: (v.name_in_calls, v.number) for id_, v in sweep.versions.by_id.items()}
    found = []
    for column, (judge, model, opponent, sample) in enumerate(grid.lineups):
        is_a_pair = judge in sweep.one_order_judges and opponent
        if is_a_pair and (names[model], model) < (names[opponent], opponent):
            toss = int(digest([names[model][0], names[opponent][0]]), 16) + sample
            found.append((column, grid.column_of[judge, opponent, model, sample], toss % 2 * 2 - 1))
    table = np.array(found, np.intp).reshape(-1, 3).T
    return table[:2], table[2]
