"""The tables of `results --against` and `results --by meta.KEY`, laid out for people."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.cli.render.leaderboard import remarks, scale, where
from mtjudge.display import counted, coverage, interval, number

_VERDICTS = {True: "better", False: "worse", None: "undecided"}
_AGAINST_FIRST = {True: "too close", False: "behind", None: "-"}
_UNITS = {
    "grades": "Grades",
    "matches": "Win rates (less a half)",
    "shared opponents": "Win rates with shared opponents",
}
_AGAINST: list[Column] = [
    ("model", "", itemgetter("model")),
    ("delta", "", lambda r: number(r["delta"], "+.3f")),
    ("95% interval", "", lambda r: interval(r, "+.3f")),
    ("adjusted p", "", lambda r: _p(r["p_adjusted"])),
    ("against base", "", lambda r: "-" if r["delta"] is None else _VERDICTS[r["better"]]),
    ("against first", "has_rival", lambda r: _AGAINST_FIRST[r["tied_with_best"]]),
    ("paired on", "other_basis", lambda r: r["basis"] or "-"),
    ("questions", "", lambda r: f"{r['questions']:,}"),
    ("turns shared", "", lambda r: f"{r['turns']:,}"),
    ("graded", "expected", lambda r: coverage(r["graded"], r["expected"])),
    ("matches", "has_matches", lambda r: coverage(r["matches"], r["matches_expected"])),
]
_BY_META: list[Column] = [
    ("value", "", lambda r: _value(r)),
    ("score", "", lambda r: number(r["score"], ".2f")),
    ("95% interval", "", lambda r: interval(r, ".2f")),
    ("models", "", lambda r: f"{r['models']:,}"),
    ("questions", "", lambda r: f"{r['questions']:,}"),
    ("graded", "", lambda r: coverage(r["graded"], r["expected"])),
]


def print_against(rows: Rows, form: Format) -> None:
    for board in _boards(rows, form):
        first = board[0]
        bases = {row["basis"] for row in board} - {None}
        for row in board:
            row |= {"other_basis": len(bases) > 1, "has_rival": len(board) > 1}
            row["has_matches"] = row["basis"] not in ("grades", None)
        first["tied_with_best"] = None
        mixed = "Grades and win rates" if "grades" in bases else "Win rates"
        unit = _UNITS[first["basis"]] if len(bases) == 1 else mixed
        if first["headline"] == "weighted_win_rate":
            unit = unit.replace("Win", "Weighted win")
        top = f": the top {len(board):,}" if len(board) < first["compared"] else ""
        print_columns(f"{unit} against {first['base']} {where(first)}{top}", _AGAINST, board, form)


def print_by_meta(rows: Rows, form: Format) -> None:
    for board in _boards(rows, form):
        first = board[0]
        title = f"Scores by meta.{first['key']} {where(first)}{scale(first)}"
        print_columns(title, _BY_META, board, form)
        if first["pairs"]:
            ends = interval(first, "+.3f", "delta", "paired_questions")
            differ_in = " and ".join(first["pairs_differ_in"]) or "name"
            print_paragraph(
                f"{_value(first)} less {_value(board[1])}: {first['delta']:+.3f}"
                f"{'' if ends == '-' else f' ({ends})'}, over {counted(first['pairs'], 'pair')} of "
                f"models that differ only in {differ_in}, on "
                f"{counted(first['paired_questions'], 'question')}.",
                form,
            )


def _boards(rows: Rows, form: Format) -> Iterator[list[Row]]:
    """Yield each board to be printed, and print its remarks after it. Programs get only rows."""
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*remarks(rows))
        return
    for _, group in groupby(rows, itemgetter("bench", "judge")):
        yield (board := list(group))
        for line in remarks(board):
            print_paragraph(line, form)


def _p(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, ".3f")


def _value(row: Row) -> str:
    value = row["value"]
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
