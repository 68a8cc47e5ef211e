"""The report's figures on a system in use: by tag, column, day and night, and its latency."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from mtjudge.analysis.question_groups import by_column, by_day, labels_of
from mtjudge.analysis.selection import Selection, select
from mtjudge.api.reading.leaderboard import Options, leaderboard
from mtjudge.api.reading.results import parted
from mtjudge.api.rows import Row
from mtjudge.config.definitions import Kind
from mtjudge.store.reader import Reader

# A column of ids has as many values as there are questions.
MOST_VALUES = 50
_CALLERS: tuple[Kind, ...] = "judge", "model"
_INTERVALS = {
    "questions": ("ci_low", "ci_high", "pass_low", "pass_high"),
    "match_questions": ("win_rate_low", "win_rate_high", "weighted_low", "weighted_high"),
}
_KEPT = (
    *("bench", "judge", "model", "score", "graded", "expected", "passed", "pass_rate"),
    *("win_rate", "weighted_win_rate", "matches", "matches_expected"),
    *(name for count, ends in _INTERVALS.items() for name in (count, *ends)),
)


def slices(reader: Reader, results: Sequence[Row], meta: Sequence[str]) -> dict[str, Any]:
    """A slice's `column` is None for a tag, and its `value` for the questions that have none."""
    [(has_tags, has_days, has_nights)] = reader.rows("slices.kinds")
    tagged = leaderboard(reader, Options("tag")).to_pylist() if has_tags else []
    # The tags of a bench that is scored by the worst turn are its abilities, shown elsewhere.
    rows = [_slice(row, None, row["tag"]) for row in tagged if row["headline"] != "worst-turn"]
    days: list[Row] = []
    for shown, whole in _graded(reader, results) if has_days or meta else ():
        for column in (*dict.fromkeys(meta), *[None] * has_days):
            groups = by_column(reader, shown, column) if column else by_day(reader, shown)
            for row in parted(reader, shown, whole, groups) if groups.values != [None] else ():
                value = next(iter(labels_of([row["value"]])), None)
                (rows if column else days).append(_slice(row, column, value))
    nights = reader.dicts("slices.nights") if has_nights else ()
    return {
        "slices": list(_of_the_commonest_values(rows)),
        "days": days,
        "nights": [_without_lone_intervals(row) for row in nights],
        "latency": list(reader.dicts("slices.latency")),
    }


def _graded(reader: Reader, results: Sequence[Row]) -> Iterator[tuple[Selection, list[Row]]]:
    """Yield each graded bench with its rows of the leaderboard, and their ids."""
    find = reader.versions().find
    for bench, rows in groupby((row for row in results if row["expected"]), itemgetter("bench")):
        ids = [row | {f"{kind}_id": find(kind, row[kind]).id for kind in _CALLERS} for row in rows]
        yield select(reader, find("bench", bench).id), ids


def _slice(row: Row, column: str | None, value: str | None) -> Row:
    kept = {name: row[name] for name in _KEPT if row.get(name) is not None}
    return _without_lone_intervals(kept) | {"column": column, "value": value}


def _without_lone_intervals(row: Row) -> Row:
    """Over a single question an interval spans nearly the whole scale, so none is shown."""
    lone = {end for count, ends in _INTERVALS.items() if row.get(count) == 1 for end in ends}
    return {name: value for name, value in row.items() if name not in lone}


def _of_the_commonest_values(rows: Sequence[Row]) -> Iterator[Row]:
    """Keep the values that have the most results. `values` says how many there are in all."""
    tables = defaultdict(list)
    for row in rows:
        tables[row["bench"], row["judge"], row["column"]].append(row)
    for table in tables.values():
        sizes: Counter[str | None] = Counter()
        for row in table:
            sizes[row["value"]] += row.get("expected", 0) + row.get("matches", 0)
        kept = dict(sizes.most_common(MOST_VALUES))
        yield from (row | {"values": len(sizes)} for row in table if row["value"] in kept)
