"""The fit of ratings to a judge's stored matches, or to a group's votes."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow
from scipy import sparse

from mtjudge.analysis.ratings import bradley_terry
from mtjudge.analysis.ratings.bradley_terry import Contests, Floats
from mtjudge.analysis.ratings.ranks import rank_intervals
from mtjudge.analysis.selection import Selection, select
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating

Columns = dict[str, Any]

# Style is measured as Arena-Hard measures it.
_CHARACTERS_PER_TOKEN = 4
_MARKDOWN = [
    re.compile(r"^#{1,6} ", re.MULTILINE),
    re.compile(r"^[ \t]*(?:\d+\.|[-*+]) ", re.MULTILINE),
    re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
]


def fit_ratings(reader: Reader, rater: Rater, selection: Selection | None = None) -> list[Rating]:
    """Fit each connected group of models apart. With no selection, use all the matches."""
    selection = selection or select(reader, rater.bench_id)
    table = reader.table("ratings.contests", **rater._asdict(), **selection._asdict())
    played = {name: table[name].to_numpy() for name in table.column_names}
    del table  # With a hundred models, each copy takes tens of megabytes.
    pyarrow.default_memory_pool().release_unused()
    if rater.style_control:
        played = _with_styles(reader, played)
    groups = sorted(_connected(played), key=lambda group: -group["matches"].sum())
    return [rating for number, group in enumerate(groups, 1) for rating in _rate(group, number)]


def style_of(answer: str) -> tuple[float, ...]:
    """Return its tokens, and the density of its headers, list items and bold spans outside code."""
    tokens, prose = len(answer) / _CHARACTERS_PER_TOKEN, "".join(answer.split("```")[::2])
    return tokens, *(len(pattern.findall(prose)) / (tokens + 1) for pattern in _MARKDOWN)


def _style_differences(own: Floats, other: Floats, matches: Floats) -> Floats:
    # They are scaled but not centred, so that swapping the two models only changes the sign.
    sums = own + other + [0, 1, 1, 1]
    ratios = (own - other) / np.where(sums, sums, 1)  # Two answers may both be only a tool call.
    spread = np.sqrt(np.average(ratios**2, axis=0, weights=matches))
    scaled: Floats = ratios[:, spread > 0] / spread[spread > 0]
    return scaled


def _with_styles(reader: Reader, played: Columns) -> Columns:
    """Add the style of both answers, and drop the matches whose answers are not stored."""
    sides = [
        list(zip(*(played[name].tolist() for name in ("question_key", *side)), strict=True))
        for side in (("model_id", "model_sample"), ("opponent_id", "opponent_sample"))
    ]
    known = {
        (key, turn): style_of(text)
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
    """Yield the matches of each group of models that met, directly or through others."""
    model, opponent = played["model_id"], played["opponent_id"]
    if len(model):
        size = max(model.max(), opponent.max()) + 1
        met = sparse.coo_array((np.ones(len(model)), (model, opponent)), (size, size))
        group = sparse.csgraph.connected_components(met, directed=False)[1][model]
        for number in (numbers := np.unique(group)):
            rows = group == number if len(numbers) > 1 else slice(None)
            yield {name: column[rows] for name, column in played.items()}


def _rate(played: Columns, group_number: int) -> Iterator[Rating]:
    ids, sides = np.unique([played["model_id"], played["opponent_id"]], return_inverse=True)
    model, opponent = sides.reshape(2, -1)
    question = np.unique(played["question_key"], return_inverse=True)[1]
    styles = np.empty((len(model), 0))
    if "own" in played:
        styles = _style_differences(played["own"], played["other"], played["matches"])
    fit = bradley_terry.fit(
        Contests(model, opponent, question, played["weighted"], played["weight"], styles)
    )
    places = rank_intervals(fit.low.tolist(), fit.high.tolist())
    for n, id_ in enumerate(ids.tolist()):
        as_model, as_opponent = model == n, opponent == n
        wins = int(played["wins"][as_model].sum() + played["losses"][as_opponent].sum())
        losses = int(played["losses"][as_model].sum() + played["wins"][as_opponent].sum())
        ties = int(played["matches"][as_model | as_opponent].sum()) - wins - losses
        yield Rating(
            id_,
            group_number,
            float(fit.rating[n]),
            float(fit.low[n]),
            float(fit.high[n]),
            1 + int((fit.rating > fit.rating[n]).sum()),
            *places[n],
            _why_unbounded(wins, losses, ties) if fit.unbounded[n] else None,
            wins,
            losses,
            ties,
            opponents=len(np.union1d(opponent[as_model], model[as_opponent])),
            questions=len(np.unique(question[as_model | as_opponent])),
            resamples=[] if fit.widened[n] else fit.resamples[n].tolist(),
        )


def _why_unbounded(wins: int, losses: int, ties: int) -> str:
    if not ties and not (wins and losses):
        return "undefeated" if wins else "winless"
    return "in a group that only won, or only lost, against another"
