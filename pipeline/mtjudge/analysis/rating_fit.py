"""Ratings from a rater's stored matches or votes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from mtjudge.analysis import bradley_terry, style
from mtjudge.analysis.bradley_terry import Contests
from mtjudge.analysis.ranks import rank_intervals
from mtjudge.analysis.selection import SELECTED, Selection, select
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating

Columns = dict[str, Any]

_CONTESTS = f"""
select question_key, turn, model_id, opponent_id, points, weighted, weight::double as weight
from _store.contests
where bench_id = $bench and judge_id = $judge and voter_group = $voters and {SELECTED}
order by all
"""


def fit_ratings(reader: Reader, rater: Rater, selection: Selection | None = None) -> list[Rating]:
    """By default, from all the rater's contests."""
    ids = (selection or select(reader, rater.bench_id)).parameters
    table = reader.sql_table(
        _CONTESTS, ids | {"judge": rater.judge_id, "voters": rater.voter_group}
    )
    played = {name: table[name].to_numpy() for name in table.column_names}
    if rater.style_control:
        played = _with_traits(reader, played)
    groups = sorted(_connected(played), key=lambda group: -len(group["points"]))
    return [rating for number, group in enumerate(groups, 1) for rating in _rate(group, number)]


def _with_traits(reader: Reader, played: Columns) -> Columns:
    """Only the contests whose two answers are stored."""
    sides = [
        list(zip(played["question_key"].tolist(), played[side].tolist(), strict=True))
        for side in ("model_id", "opponent_id")
    ]
    known = {
        (key, turn): style.traits(text)
        for key, said in reader.answers({*sides[0], *sides[1]}).items()
        for turn, text in said.items()
    }
    own, other = (
        np.array([known.get(at, (np.nan,) * 4) for at in zip(side, played["turn"], strict=True)])
        for side in sides
    )
    both = ~np.isnan((own + other).reshape(-1, 4)[:, 0])
    return {name: each[both] for name, each in (played | {"own": own, "other": other}).items()}


def _connected(played: Columns) -> Iterator[Columns]:
    """The contests of each group of models that met, directly or through others."""
    model, opponent = played["model_id"], played["opponent_id"]
    if len(model):
        size = max(model.max(), opponent.max()) + 1
        met = sparse.coo_array((np.ones(len(model)), (model, opponent)), (size, size))
        group = sparse.csgraph.connected_components(met, directed=False)[1][model]
        for number in np.unique(group):
            yield {name: column[group == number] for name, column in played.items()}


def _rate(played: Columns, group_number: int) -> Iterator[Rating]:
    ids, sides = np.unique([played["model_id"], played["opponent_id"]], return_inverse=True)
    model, opponent = sides.reshape(2, -1)
    question = np.unique(played["question_key"], return_inverse=True)[1]
    styles = np.empty((len(model), 0))
    if "own" in played:
        styles = style.contrasts(played["own"], played["other"])
    fit = bradley_terry.fit(
        Contests(model, opponent, question, played["weighted"], played["weight"], styles)
    )
    places = rank_intervals(fit.low.tolist(), fit.high.tolist())
    for n, id_ in enumerate(ids.tolist()):
        as_model, as_opponent = model == n, opponent == n
        points = np.concatenate([played["points"][as_model], 1 - played["points"][as_opponent]])
        wins, losses, ties = (int((points == each).sum()) for each in (1, 0, 0.5))
        yield Rating(
            id_,
            group_number,
            float(fit.rating[n]),
            float(fit.low[n]),
            float(fit.high[n]),
            1 + int((fit.rating > fit.rating[n]).sum()),
            *places[n],
            _why_unanchored(wins, losses, ties) if fit.unanchored[n] else None,
            wins,
            losses,
            ties,
            opponents=len(np.union1d(opponent[as_model], model[as_opponent])),
            questions=len(np.unique(question[as_model | as_opponent])),
            resamples=[] if fit.widened[n] else fit.resamples[n].tolist(),
        )


def _why_unanchored(wins: int, losses: int, ties: int) -> str:
    if not ties and not (wins and losses):
        return "undefeated" if wins else "winless"
    return "in a group that only won, or only lost, against another"
