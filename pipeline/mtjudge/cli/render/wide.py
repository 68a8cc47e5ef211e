"""The table of `results --wide`: a column for each category, or for each other group."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from mtjudge.api.rows import Row, distinct_names
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import print_paragraph, print_rows, print_table, warn
from mtjudge.cli.render.leaderboard import POOLED, group_of, remarks, scale, where
from mtjudge.cli.render.passes import says_more
from mtjudge.display import coverage, number, span


class _Figure(NamedTuple):
    """A figure's field, with the fields of its interval and of what it rests on."""

    name: str
    style: str
    low: str
    high: str
    counted: str = "graded"
    expected: str = "expected"
    questions: str = "questions"


_PLAYED = "matches", "matches_expected", "match_questions"
_SCORE = _Figure("score", ".2f", "ci_low", "ci_high")
_PASS_RATE = _Figure("pass_rate", ".1%", "pass_low", "pass_high")
_WIN_RATE = _Figure("win_rate", ".1%", "win_rate_low", "win_rate_high", *_PLAYED)
_WEIGHTED = _Figure("weighted_win_rate", ".1%", "weighted_low", "weighted_high", *_PLAYED)
_ALL = "(all)"
_ALL_MODELS = "(all models)"
_BOARD = itemgetter("bench", "judge", "source")
_NAMES = "bench", "judge", "model", "figure"
_SUFFIXES = "", ":ci_low", ":ci_high", ":counted", ":expected", ":questions"

_Group = tuple[str, str]
"""A heading, and what tells it from another that reads the same."""
_Grid = dict[str, dict[_Group, Row]]
"""Each model's row for each group."""


def print_wide(rows: Sequence[Row], overall: Sequence[Row], by: str, form: Format) -> None:
    """`overall` has the rows that are not grouped. They give a column, and the models' order."""
    boards = [list(board) for _, board in groupby(rows, _BOARD)]
    if form in FOR_PROGRAMS:
        _print_for_programs(boards, overall, form)
        warn(*remarks(rows))
        return
    for board in boards:
        for figure, grid in _grids(board, overall):
            name, groups = figure.name.replace("_", " "), _groups(board, [grid])
            ends = scale(board[0]) if figure is _SCORE else ""
            print_paragraph(f"{name.capitalize()}s by {by} {where(board[0])}{ends}", form)
            body: list[Sequence[str]] = []
            for model, own in grid.items():
                cells = (_cell(figure, own.get(group)) for group in groups)
                names = (model, "", ""), (name, "95% interval", figure.counted)
                body += zip(*names, *cells, strict=True)
            print_table(["model", "figure", *(heading for heading, _ in groups)], body, form)
            print()
            if figure is _WEIGHTED and any((row["opponents"] or 0) > 1 for row in board):
                print_paragraph(POOLED, form)
        for line in remarks(board):
            print_paragraph(line, form)


def _print_for_programs(boards: list[list[Row]], overall: Sequence[Row], form: Format) -> None:
    found = [(board[0], *each) for board in boards for each in _grids(board, overall)]
    groups = _groups([row for board in boards for row in board], [grid for *_, grid in found])
    headings = (heading + suffix for heading, _ in groups for suffix in _SUFFIXES)
    columns, lines = distinct_names([*_NAMES, *headings]), []
    for first, figure, grid in found:
        fields = figure.name, *figure[2:]
        for model, own in grid.items():
            cells = (own.get(group, {}).get(field) for group in groups for field in fields)
            values = first["bench"], first["judge"], model, figure.name, *cells
            lines.append(dict(zip(columns, values, strict=True)))
    print_rows(columns, lines, form)


def _grids(board: list[Row], overall: Sequence[Row]) -> Iterator[tuple[_Figure, _Grid]]:
    whole = [row for row in overall if _BOARD(row) == _BOARD(board[0])]
    has_passes = any(row.get("pass_rate") is not None for row in board)
    figures = [_SCORE] * (not has_passes or any(map(says_more, (*board, *whole))))
    figures += [_PASS_RATE] * has_passes
    figures.append(_WEIGHTED if board[0]["headline"] == _WEIGHTED.name else _WIN_RATE)
    for figure in figures:
        grid: _Grid = {}
        for row in (*whole, *board):
            if row.get(figure.counted) or row.get(figure.expected):
                grid.setdefault(row.get("model", _ALL_MODELS), {})[_group(row)] = row
        if any(group != (_ALL, "") for own in grid.values() for group in own):
            yield figure, grid


def _group(row: Row) -> _Group:
    if "rank" in row:
        return _ALL, ""
    return f"turn {row['turn']}" if "turn" in row else group_of(row), repr(row.get("value"))


def _groups(rows: Sequence[Row], grids: Sequence[_Grid]) -> list[_Group]:
    rows = sorted(rows, key=lambda row: (row.get("turn", 0), row.get("day") or date.max))
    used = {group for grid in grids for own in grid.values() for group in own}
    return [group for group in dict.fromkeys(((_ALL, ""), *map(_group, rows))) if group in used]


def _cell(figure: _Figure, row: Row | None) -> tuple[str, str, str]:
    """Return the figure, its interval and its count, which stand one above the other."""
    if row is None:
        return "-", "-", "-"
    is_lone = row[figure.questions] == 1
    counted, expected = row[figure.counted], row[figure.expected]
    return (
        number(row[figure.name], figure.style),
        "-" if is_lone else span(row[figure.low], row[figure.high], figure.style),
        coverage(counted, expected) if expected else number(counted, ","),
    )
