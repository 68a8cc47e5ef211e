"""The leaderboard's rows with their ratings, ranks and warnings."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import pyarrow

from mtjudge.analysis.evenness import is_even, shortfalls
from mtjudge.analysis.ranks import is_ahead, rank_intervals
from mtjudge.analysis.ratings import Ratings
from mtjudge.analysis.selection import SELECTED, Selection
from mtjudge.analysis.significance import UNWEIGHTED, Row, differences
from mtjudge.analysis.warnings import warnings
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating

_NUMBER, _WHOLE, _TEXT = pyarrow.float64(), pyarrow.int64(), pyarrow.string()
COLUMNS = {
    "score_ahead_of_next": pyarrow.bool_(),
    **dict.fromkeys(("rating", "rating_low", "rating_high"), _NUMBER),
    **dict.fromkeys(("rank", "rank_best", "rank_worst", "rating_group", "rated_matches"), _WHOLE),
    "rating_ahead_of_next": pyarrow.bool_(),
    **dict.fromkeys(("ranked_by", "rating_note"), _TEXT),
    "style_control": pyarrow.bool_(),
    "cut_off_share": _NUMBER,
}

_NEIGHBOURS = f"""
with graded as (
    select question_key, turn, model_id, score from _store.results
    where judge_id = $judge and score is not null and {SELECTED}
)
select
    above.model_id, above.question_key, above.turn, below.score as old, above.score as new,
    {UNWEIGHTED}
from (select unnest($models[:-2]) as id, unnest($models[2:]) as next_id)
join graded as above on above.model_id = id
join graded as below on (below.model_id, below.question_key, below.turn)
    = (next_id, above.question_key, above.turn)
"""
_CUT_OFF = f"""
select model_id, avg(truncated::int)
from _store.results join _store.bench_questions using (question_key)
where bench_id = $bench and judge_id = 0 and status = 'ok' and {SELECTED}
group by model_id
"""


def complete(
    reader: Reader, ratings: Ratings, rater: Rater | None, board: list[Row], selection: Selection
) -> None:
    """Fill in one judge's rows on one bench, given best score first, and put them in order."""
    cut_off = dict(reader.sql_rows(_CUT_OFF, selection.parameters))
    for row in board:
        row |= dict.fromkeys(COLUMNS) | {"cut_off_share": cut_off.get(row["model_id"], 0)}
    _mark_leads(reader, [row for row in board if row["score"] is not None], selection)
    if rater:
        fitted = {rating.model_id: rating for rating in ratings.of(rater, selection)}
        is_plain = board[0]["headline"] != "weighted_win_rate" and not rater.style_control
        for group in _groups([row for row in board if row["model_id"] in fitted], fitted):
            by = "win_rate" if is_plain and is_even(reader, rater, selection, group) else "rating"
            _rank(group, fitted, by, rater.style_control)
    board.sort(key=lambda r: (r["score"] is None, -(r["score"] or 0), *place_of(r)))
    kind = "grade" if any(row["expected"] for row in board) else "match"
    shown = selection._replace(model_ids=[row["model_id"] for row in board])
    for line, rows in warnings(board, kind, shortfalls(reader, board, shown, kind)):
        for row in rows:
            row["warnings"].append(line)


def place_of(row: Row) -> tuple[bool, int, int]:
    return row["rank"] is None, row["rating_group"] or 0, row["rank"] or 0


def _mark_leads(reader: Reader, graded: Sequence[Row], selection: Selection) -> None:
    if len(graded) < 2:
        return
    first = graded[0]
    ids = selection.parameters | {"judge": first["judge_id"]}
    ids["models"] = [row["model_id"] for row in graded]
    method = {"span": first["scale_max"] - first["scale_min"], "headline": True}
    leads = reader.sql_dicts(differences(_NEIGHBOURS, "model_id"), ids | method)
    ahead = {lead["model_id"] for lead in leads if lead["ci_low"] > 0}
    for row in graded[:-1]:
        row["score_ahead_of_next"] = row["model_id"] in ahead


def _rank(group: list[Row], ratings: dict[int, Rating], by: str, style_control: bool) -> None:
    for row in group:
        own = ratings[row["model_id"]]
        row |= {name: getattr(own, name) for name in ("rating", "rating_low", "rating_high")}
        row |= {"rating_group": own.group_number, "rating_note": own.note, "ranked_by": by}
        row |= {"rated_matches": own.wins + own.losses + own.ties, "style_control": style_control}
    group.sort(key=lambda row: -row[by])
    ends = ([row[end] for row in group] for end in ("rating_low", "rating_high"))
    for row, (best, worst) in zip(group, rank_intervals(*ends), strict=True):
        rank = 1 + sum(other[by] > row[by] + 1e-9 for other in group)
        row |= {"rank": rank, "rank_best": min(best, rank), "rank_worst": max(worst, rank)}
    for row, below in pairwise(group):
        row["rating_ahead_of_next"] = is_ahead(*(ratings[r["model_id"]] for r in (row, below)))


def _groups(rows: list[Row], ratings: dict[int, Rating]) -> Iterator[list[Row]]:
    def number(row: Row) -> int:
        return ratings[row["model_id"]].group_number

    return (list(group) for _, group in groupby(sorted(rows, key=number), number))
