"""The ranks on a leaderboard, and which neighbours can be told apart."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from math import comb, inf
from statistics import quantiles

import pyarrow

from mtjudge.analysis.ratings.stored import current_ratings
from mtjudge.analysis.selection import Selection
from mtjudge.analysis.significance import Row
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating


def rank_intervals(lows: Sequence[float], highs: Sequence[float]) -> list[tuple[int, int]]:
    """Return each model's best and worst rank: it may pass any whose interval overlaps its own."""
    return [
        (1 + sum(other > high for other in lows), sum(other >= low for other in highs))
        for low, high in zip(lows, highs, strict=True)
    ]


def is_ahead(one: Rating, other: Rating) -> bool:
    """Test the difference within each resample, which is sharper than comparing two intervals."""
    if not one.resamples or not other.resamples:
        return one.rating_low > other.rating_high
    leads = [a - b for a, b in zip(one.resamples, other.resamples, strict=True)]
    return quantiles(leads, n=40)[0] > 0


NEARLY_ALL = 0.95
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
SCORE_RANKS = dict.fromkeys(("score_rank_best", "score_rank_worst"), _WHOLE)


def rank(reader: Reader, rater: Rater | None, board: list[Row], selection: Selection) -> None:
    """Add `COLUMNS` and `SCORE_RANKS` to one board's rows, which come best score first. Sort."""
    cut_off = dict(reader.rows("ranking.cut_off_shares", **selection._asdict()))
    for row in board:
        row |= dict.fromkeys(COLUMNS) | {"cut_off_share": cut_off.get(row["model_id"], 0)}
    _compare_scores(reader, [row for row in board if row["score"] is not None], selection)
    if rater:
        ratings = {rating.model_id: rating for rating in current_ratings(reader, rater, selection)}
        is_plain = board[0]["headline"] != "weighted_win_rate" and not rater.style_control
        groups: dict[int, list[Row]] = {}
        for row in board:
            if rating := ratings.get(row["model_id"]):
                groups.setdefault(rating.group_number, []).append(row)
        even = _round_robins(reader, rater, selection, groups) if is_plain and groups else ()
        for number, group in groups.items():
            _rank_group(group, ratings, "win_rate" if number in even else "rating", rater)
    board.sort(key=lambda r: (r["score"] is None, -(r["score"] or 0), *place_of(r)))


def place_of(row: Row) -> tuple[bool, int, int]:
    """Return a key that sorts rows by group and then by rank, with the unranked last."""
    return row["rank"] is None, row["rating_group"] or 0, row["rank"] or 0


def _compare_scores(reader: Reader, graded: Sequence[Row], selection: Selection) -> None:
    ranges = rank_intervals([r["ci_low"] for r in graded], [r["ci_high"] for r in graded])
    for row, ends in zip(graded, ranges, strict=True):
        row.update(zip(SCORE_RANKS, ends, strict=True))
    if len(graded) < 2:
        return
    first, ids = graded[0], selection._replace(models=[row["model_id"] for row in graded])._asdict()
    span = first["scale_max"] - first["scale_min"]
    ahead = dict(reader.rows("ranking.ahead_of_next", **ids, judge=first["judge_id"], span=span))
    for row in graded[:-1]:
        row["score_ahead_of_next"] = ahead.get(row["model_id"])
    _allow_swaps(graded, "score_ahead_of_next", *SCORE_RANKS)


def _allow_swaps(ranked: Sequence[Row], ahead: str, best: str, worst: str) -> None:
    """Let neighbours that are too close take each other's place, though their intervals part."""
    for place, (upper, lower) in enumerate(pairwise(ranked), 1):
        if upper[ahead] is False:
            upper[worst], lower[best] = max(upper[worst], place + 1), min(lower[best], place)


def _round_robins(
    reader: Reader, rater: Rater, selection: Selection, groups: dict[int, list[Row]]
) -> Collection[int]:
    """Return the groups in which all pairs met on nearly the same turns, and met no one else.

    Only there can win rates rank the models.
    """
    ids = rater._asdict() | selection._asdict()
    [(every_turn,)] = reader.rows("ranking.turn_count", **ids)
    [(has_repeats,)] = reader.rows("leaderboard.has_repeats", **ids)
    # With one match for a pair and turn, the counts alone show that none is lacking.
    complete = {
        number
        for number, group in groups.items()
        if rater.judge_id
        and not has_repeats
        and all(row["matches"] == (len(group) - 1) * every_turn for row in group)
        and all(row["opponents"] == len(group) - 1 for row in group)
    }
    numbers = {row["model_id"]: n for n in groups.keys() - complete for row in groups[n]}
    if not numbers:
        return complete
    ids |= {"models": [*numbers], "numbers": [*numbers.values()]}
    return complete | {
        number
        for number, pairs, turns, fewest_turns, fewest, most, matches in reader.rows(
            "ranking.pair_coverage", **ids
        )
        if pairs == comb(len(groups[number]), 2)
        and fewest_turns / turns >= NEARLY_ALL
        and fewest >= NEARLY_ALL * most
        and 2 * matches == sum(row["matches"] for row in groups[number])
    }


def _rank_group(group: list[Row], ratings: dict[int, Rating], by: str, rater: Rater) -> None:
    for row in group:
        own = ratings[row["model_id"]]
        row |= {"rating": own.rating, "rating_group": own.group_number, "rating_note": own.note}
        row |= {"rated_matches": own.wins + own.losses + own.ties, "ranked_by": by}
        row["style_control"] = rater.style_control
        if own.questions > 1:
            row |= {"rating_low": own.rating_low, "rating_high": own.rating_high}
        else:  # One question says nothing of how a model varies between questions.
            ratings[own.model_id] = own._replace(rating_low=-inf, rating_high=inf, resamples=[])
    group.sort(key=lambda row: -row[by])
    ranked = [ratings[row["model_id"]] for row in group]
    ranges = rank_intervals([r.rating_low for r in ranked], [r.rating_high for r in ranked])
    for row, (best, worst) in zip(group, ranges, strict=True):
        place = 1 + sum(other[by] > row[by] + 1e-9 for other in group)
        row |= {"rank": place, "rank_best": min(best, place), "rank_worst": max(worst, place)}
    for row, neighbours in zip(group, pairwise(ranked), strict=False):
        row["rating_ahead_of_next"] = is_ahead(*neighbours)
    _allow_swaps(group, "rating_ahead_of_next", "rank_best", "rank_worst")
