"""The report's figures on judges and benches. Each is computed only where it has data."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from mtjudge.api.reading.across import FEWEST_SHARED, side_by_side
from mtjudge.api.reading.corrected import corrections
from mtjudge.api.reading.leaderboard import Options, leaderboard
from mtjudge.api.rows import Row
from mtjudge.benches import gaia
from mtjudge.benches.labelled_sets import how_scored
from mtjudge.store.reader import Reader

MOST_STYLED = 10_000
"""The matches that one report fits with style control. The fit is not stored, and is slow."""

_BOARD = itemgetter("bench", "judge", "source")
_OF_A_RATING = (
    *("model", "rating", "rating_low", "rating_high", "rating_group", "rating_note"),
    *("rank", "rank_best", "rank_worst", "rated_matches"),
)
_OF_A_CELL = (
    *("model", "version", "value", "ci_low", "ci_high"),
    *("counted", "expected", "questions", "tied_with_best"),
)


def bench_figures(reader: Reader, results: Sequence[Row]) -> dict[str, Any]:
    """`results` are the rows of the leaderboard."""
    has_abilities = any(row["headline"] == "worst-turn" for row in results)
    judged = [row for row in results if row["source"] == "judge"]
    return {
        "qualifications": list(_qualifications(reader)),
        "corrections": list(corrections(reader)),
        "style_control": list(_style_control(reader, results)),
        "abilities": leaderboard(reader, Options("ability")).to_pylist() if has_abilities else [],
        "own_figures": list(_own_figures(reader, judged)),
        "across": _across(reader) if len({row["bench"] for row in judged}) > 1 else None,
    }


def _qualifications(reader: Reader) -> Iterator[Row]:
    for name, judges, subsets in list(reader.rows("qualifying.judged_sets")):
        if rows := list(reader.dicts("qualifying.rows", set=name, judges=judges, subsets=subsets)):
            yield {"rows": rows, "notes": how_scored(name, rows[0]["consistent"] is not None)}


def _style_control(reader: Reader, results: Sequence[Row]) -> Iterator[Row]:
    """Fit the smallest boards first. One that is left unfitted has None for its rows."""
    sizes = {
        board: sum(row["rated_matches"] or 0 for row in rows) // 2
        for board, rows in groupby(results, _BOARD)
    }
    room = MOST_STYLED
    for board in sorted(filter(sizes.get, sizes), key=sizes.__getitem__):
        bench, judge, source = board
        room -= sizes[board]
        rows = None
        if room >= 0:
            found = leaderboard(reader, Options(bench=bench, judge=judge, style_control=True))
            rated = (row for row in found.to_pylist() if row["rank"] and _BOARD(row) == board)
            rows = [{name: row[name] for name in _OF_A_RATING} for row in rated]
        yield {"bench": bench, "judge": judge, "source": source, "rows": rows}


def _own_figures(reader: Reader, judged: Sequence[Row]) -> Iterator[Row]:
    """Yield the boards that were scored as their bench's authors do, and whose way that is."""
    versions = reader.versions()
    for (bench, judge, _), group in groupby(judged, _BOARD):
        rows = list(group)
        source = getattr(versions.find("bench", bench).definition, "source", None)
        check = getattr(versions.find("judge", judge).definition, "check", None)
        kinds = {
            "structflow": any(row.get("csr") is not None for row in rows),
            "agentbench": rows[0]["headline"] == "category-mean" and rows[0]["scale_max"] == 1,
            "gaia": source == check == gaia.NAME,
        }
        yield from ({"bench": bench, "judge": judge, "kind": k} for k in kinds if kinds[k])


def _across(reader: Reader) -> Row:
    across = side_by_side(reader, Options())
    columns = [
        {
            "bench": bench,
            "judge": judge,
            "figure": figure,
            "cells": [{name: cell.get(name) for name in _OF_A_CELL} for cell in cells.values()],
        }
        for bench, judge, figure, cells in across.headlines
    ]
    place = {headline.name: n for n, headline in enumerate(across.headlines)}
    agreements = [
        {"one": place[one.name], "other": place[other.name], "shared": shared, "tau": tau}
        for one, other, shared, tau in across.agreements
        if shared >= FEWEST_SHARED
    ]
    remarks = {"warnings": across.warnings, "notes": across.notes}
    return {"columns": columns, "agreements": agreements, **remarks}
