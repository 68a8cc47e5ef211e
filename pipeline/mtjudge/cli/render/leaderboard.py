"""The leaderboard, laid out for people. JSON and CSV get the rows as they are."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from mtjudge.analysis.standings import place_of
from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import Format
from mtjudge.cli.render.formats import (
    FOR_PROGRAMS,
    Column,
    coverage,
    number,
    print_columns,
    print_paragraph,
    print_rows,
    span,
    warn,
)
from mtjudge.judging.rubrics import USUAL_SCALE, is_built_in

_POOLED = (
    "A line with several opponents pools them, so it is no score against a baseline. "
    "A baseline's own score is 50%."
)
_AGAINST_NEXT = {True: "ahead", False: "too close", None: "-"}
_GROUPS = ("category", "tag", "ability")
_NAMES: list[Column] = [
    ("category", "category", lambda r: r["category"]),
    ("tag", "tag", lambda r: r["tag"]),
    ("ability", "ability", lambda r: r["ability"]),
    ("model", "model", lambda r: r["model"]),
    ("turn", "turn", lambda r: str(r["turn"])),
]
_SCORE: list[Column] = [
    ("score", "expected", lambda r: number(r["score"], ".2f")),
    ("95% interval", "expected", lambda r: span(r["ci_low"], r["ci_high"], ".2f")),
]
_TURNS: list[Column] = [
    ("turn 1", "expected", lambda r: number(r["turn1"], ".2f")),
    ("turn 2", "expected", lambda r: number(r["turn2"], ".2f")),
]
_DIALOGUES: list[Column] = [("whole dialogues", "expected", lambda r: f"{r['questions']:,}")]
_GRADED: list[Column] = [
    ("graded", "expected", lambda r: coverage(r["graded"], r["expected"])),
    ("against next", "against_next", lambda r: _AGAINST_NEXT[r["score_ahead_of_next"]]),
    ("cut off", "truncated", lambda r: number(r["truncated"], ",")),
    ("against turn 1", "paired", lambda r: number(r["change"], "+.2f")),
    ("95% interval", "paired", lambda r: span(r["change_low"], r["change_high"], "+.2f")),
]
_WIN_RATE: list[Column] = [
    ("win rate", "opponents", lambda r: number(r["win_rate"], ".1%")),
    ("95% interval", "win_rate_high", lambda r: span(r["win_rate_low"], r["win_rate_high"], ".1%")),
]
_WEIGHTED: list[Column] = [
    ("weighted win rate", "opponents", lambda r: number(r["weighted_win_rate"], ".1%")),
    ("95% interval", "opponents", lambda r: span(r["weighted_low"], r["weighted_high"], ".1%")),
]
_PLAYED: list[Column] = [
    ("wins", "opponents", lambda r: f"{r['wins']:,}"),
    ("losses", "opponents", lambda r: f"{r['losses']:,}"),
    ("ties", "opponents", lambda r: f"{r['ties']:,}"),
    ("matches", "opponents", lambda r: _matches(r)),
    ("opponents", "opponents", lambda r: str(r["opponents"])),
]
_RATING: list[Column] = [
    ("rank", "rank", lambda r: number(r["rank"], "d")),
    ("model", "model", lambda r: r["model"]),
    ("group", "later_group", lambda r: number(r["rating_group"], "d")),
    ("rating", "rank", lambda r: number(r["rating"], ".0f")),
    ("95% interval", "rank", lambda r: span(r["rating_low"], r["rating_high"], ".0f")),
    ("rank could be", "rank", lambda r: span(r["rank_best"], r["rank_worst"], "d")),
    ("against next", "rank", lambda r: _AGAINST_NEXT[r["rating_ahead_of_next"]]),
    ("rests on", "rank", lambda r: number(r["rated_matches"], ",")),
]


def print_results(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        for line in _remarks(rows):
            warn(line)
        return
    for bench, group in groupby(rows, lambda row: row["bench"]):
        boards = [list(board) for _, board in groupby(group, itemgetter("judge", "source"))]
        # A note that holds for every board is said once, after the last.
        shared = [n for n in boards[0][0]["notes"] if all(n in b[0]["notes"] for b in boards)]
        for board in boards:
            _print_judges_board(board, form)
            for line in (line for line in _remarks(board) if line not in shared):
                print_paragraph(line, form)
        graded = [[row for row in board if row["expected"]] for board in boards]
        if len(graded := [b for b in graded if b]) > 1 and any(b[0]["rubric"] for b in graded):
            _print_side_by_side(f"Rubrics on {bench}, side by side", graded, form)
        for line in shared:
            print_paragraph(line, form)


def _print_judges_board(board: list[Row], form: Format) -> None:
    first = board[0]
    verb = "voted on" if first["source"] == "votes" else "judged"
    where = f"on {first['bench']}, {verb} by {first['judge']}"
    if rubric := first["rubric"]:
        where += f" for {rubric if is_built_in(rubric) else 'its own rubric'}"
    if left_out := first.get("questions_left_out"):
        where += f", without the {left_out} questions whose reference is reported wrong"
    if graded := [row for row in board if row["expected"]]:
        turns = _TURNS if any(row.get("turn2") is not None for row in graded) else []
        detail = _DIALOGUES if first["headline"] == "worst-turn" else turns
        low, high = graded[0]["scale_min"], graded[0]["scale_max"]
        scale = f", from {low:g} to {high:g}" if rubric or (low, high) != USUAL_SCALE else ""
        graded = [r | {"against_next": r.get("score_ahead_of_next") is not None} for r in graded]
        print_columns(f"Scores {where}{scale}", [*_NAMES, *_SCORE, *detail, *_GRADED], graded, form)
    if played := [row for row in board if row["opponents"]]:
        weighted = first["headline"] == "weighted_win_rate"
        rate = "weighted_win_rate" if weighted else "win_rate"
        if "rank" in first:
            played.sort(key=place_of)
        elif "turn" not in first:
            played.sort(key=lambda r: (*map(r.get, _GROUPS), r[rate] is None, -(r[rate] or 0)))
        columns = [*_NAMES, *(_WEIGHTED if weighted else _WIN_RATE), *_PLAYED]
        print_columns(f"Win rates {where}", columns, played, form)
        if weighted and any(row["opponents"] > 1 for row in played):
            print_paragraph(_POOLED, form)
    if rated := sorted((row for row in board if row.get("rank")), key=place_of):
        title = f"Ratings {where}{', with style control' * rated[0]['style_control']}"
        print_columns(
            title, _RATING, [r | {"later_group": r["rating_group"] > 1} for r in rated], form
        )


def _remarks(rows: Sequence[Row]) -> list[str]:
    lines = [line for row in rows for line in row["warnings"]]
    lines += [line for row in rows for line in (row["caveat"], *row["notes"])]
    return list(dict.fromkeys(filter(None, lines)))


def _matches(row: Row) -> str:
    """Nobody is expected to vote."""
    expected = row["matches_expected"]
    return coverage(row["matches"], expected) if expected else f"{row['matches']:,}"


def _print_side_by_side(title: str, boards: list[list[Row]], form: Format) -> None:
    lines: dict[tuple[object, ...], Row] = {}
    for row in (row for board in boards for row in board):
        names = {field: row.get(field) for _, field, _ in _NAMES}
        cell = f"{number(row['score'], '.2f')} ({coverage(row['graded'], row['expected'])})"
        lines.setdefault(tuple(names.values()), names | {"cells": {}})["cells"][row["judge"]] = cell

    def column(row: Row) -> Column:
        heading = f"{row['judge']} ({row['scale_min']:g}-{row['scale_max']:g})"
        return heading, "cells", lambda line: line["cells"].get(row["judge"], "-")

    print_columns(
        title, [*_NAMES, *(column(board[0]) for board in boards)], [*lines.values()], form
    )
