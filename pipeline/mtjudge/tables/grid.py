"""Finds the header of a CSV file or a sheet, which may lie under titles, and names its cells."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import mode
from typing import NamedTuple

from mtjudge.errors import InputError
from mtjudge.tables.limits import MAX_BLANK_ROWS, MAX_COLUMNS, too_many
from mtjudge.tables.rows import Known, Problem, RepeatedName, Row, Rows, Source, field_name

Cell = str | bool | Problem | None
_NUMBERED = re.compile(r"(\D+)(\d+)")
_NO_HEADER = Problem(
    "this row has names of columns, but the next one counts on from them, so it may be data",
    "Put a header above it that uses the expected names, in English and without numbers.",
)
_TWO_HEADERS = Problem(
    "this row may be the header, and so may one above it",
    "If it is the header, delete the rows above it. If it is data, move it below the next row.",
)


class Header(NamedTuple):
    known: int
    """How many of its names the caller expects."""
    filled: int
    position: int
    doubt: Problem | None = None


def find_header(rows: Sequence[Sequence[Cell]], known: Known) -> Header:
    """Return the row that most looks like a header, among the first few of a file."""
    headers = [
        Header(sum(map(known, set(names))), len(names), position)
        for position, cells in enumerate(rows)
        if (names := [name for cell in cells[:MAX_COLUMNS] if (name := _name(cell))])
    ]
    if not headers:
        return Header(0, 0, 0)
    # A title may be one known word. The count stops at two, or a row of data could win.
    best = max(headers, key=lambda header: (min(header.known, 2), header.filled > 1))
    if best.known:
        return _header_or_data(best, headers, rows, known)
    usual = mode(header.filled for header in headers)
    return next(header for header in headers if header.filled > usual / 2)


def _header_or_data(
    best: Header, headers: Sequence[Header], rows: Sequence[Sequence[Cell]], known: Known
) -> Header:
    """Decide whether cells such as Q1 and A1 are names, or data under a header above them."""
    names = [*map(_name, rows[best.position])]
    parts = [_NUMBERED.fullmatch(name) for name in names if name and known(name)]
    above = next(each for each in headers if each.known and each.filled >= best.filled)
    if above == best or not all(parts):
        return best
    below = next((rows[each.position] for each in headers if each.position > best.position), None)
    if below is None or _counts_on(below, names, known):
        return above
    # Columns have numbers to tell them apart, as Turn 1 and Turn 2 do.
    is_header = len({part[2] for part in parts if part}) > 1
    return best if is_header else best._replace(doubt=_TWO_HEADERS)


def grid_rows(
    source: Source,
    header: tuple[int, Sequence[Cell]],
    body: Iterable[tuple[int, Sequence[Cell] | Problem]],
) -> Rows:
    names = _column_names(source, *header)
    blanks, is_first = 0, True
    for line, cells in body:
        if isinstance(cells, Problem):
            yield line, cells
        elif all(map(is_blank, cells)):
            if (blanks := blanks + 1) > MAX_BLANK_ROWS:
                raise InputError(
                    f"{source.path}:{line - MAX_BLANK_ROWS}: more than {MAX_BLANK_ROWS:,} empty "
                    "rows follow. Delete them, or copy the rows in use to a new file."
                )
        else:
            if is_first and _counts_on(cells, names, source.known):
                raise _NO_HEADER.at(source.path, header[0])
            blanks, is_first = 0, False
            if not _repeats(cells, names):
                yield line, _row(cells, names, source.known)


def is_blank(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def _name(cell: Cell) -> str:
    return field_name(cell[:200]) if isinstance(cell, str) else ""


def _column_names(source: Source, line: int, cells: Sequence[Cell]) -> list[str]:
    if not all(map(is_blank, cells[MAX_COLUMNS:])):
        raise too_many(f"{source.path}:{line}", MAX_COLUMNS, "columns")
    names: list[str] = []
    for name in map(_name, cells[:MAX_COLUMNS]):
        if name in names and name and source.known(name):
            raise RepeatedName(name).problem.at(source.path, line)
        names.append("" if name in names else name)
    return names


def _repeats(cells: Sequence[Cell], names: list[str]) -> bool:
    """Recognise the header where it comes again, as in files that were joined end to end."""
    return len(names) > 1 and all(_name(a) == (b or "") for a, b in zip_longest(cells, names))


def _counts_on(cells: Sequence[Cell], names: list[str], known: Known) -> bool:
    """Recognise `Q2, A2` under `Q1, A1`, which shows that the latter is no header."""
    pairs = [
        (_NUMBERED.fullmatch(name), _NUMBERED.fullmatch(_name(cell)))
        for name, cell in zip(names, cells, strict=False)
        if known(name)
    ]
    return bool(pairs) and all(a and b and a[1] == b[1] and a[2] != b[2] for a, b in pairs)


def _row(cells: Sequence[Cell], names: list[str], known: Known) -> Row | Problem:
    row: Row = {}
    for number, (name, cell) in enumerate(zip_longest(names, cells), 1):
        if isinstance(cell, Problem):
            if name and known(name):
                return cell
            cell = None
        if not is_blank(cell):
            row[name or f"column_{number}"] = cell
        elif name:
            row[name] = None
    return row
