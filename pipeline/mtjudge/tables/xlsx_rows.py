"""Reads rows from the one sheet of an XLSX workbook that has them, with cells as shown."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import column_index_from_string

from mtjudge.config.files import read_bytes, with_line_feeds
from mtjudge.errors import InputError, some
from mtjudge.tables import limits
from mtjudge.tables.grid import Cell, find_header, grid_rows
from mtjudge.tables.limits import MAX_COLUMNS, MAX_TITLE_ROWS, MAX_VALUES, too_many
from mtjudge.tables.rows import Problem, Rows, Source, as_typed

_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(rb"</(\w+:)?f>")


def xlsx_rows(source: Source) -> Rows:
    data = read_bytes(source.path, limits.MAX_TEXT_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and the like.
            # zipfile reads no more than the stated size, so a lie gains nothing.
            stated = sum(member.file_size for member in ZipFile(io.BytesIO(data)).infolist())
            limits.check_unpacked(source.path, len(data), stated)
            sheet, position = _choose_sheet(source, _open(data, formulas=False))
            grid = islice(enumerate(_cells(source.path, sheet, data), 1), position, None)
            # Read to the end here, so that the caller's own warnings are not silenced between rows.
            rows = list(grid_rows(source, next(grid, (1, [])), grid))
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever a damaged part happens to raise.
        raise InputError(
            f"{source.path}: is not a readable XLSX workbook. "
            "Unpack it if it is an archive; else save it again as .xlsx or CSV."
        ) from None
    yield from rows


def _open(data: bytes, formulas: bool) -> Any:
    book: Any = openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=not formulas, keep_links=False
    )
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Writers state sizes that are too small, or vast.
    return book


def _choose_sheet(source: Source, book: Any) -> tuple[Any, int]:
    """Return the sheet that holds the rows, and the position of its header."""
    headers = {}
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        top = [[*map(_shown, row[:MAX_COLUMNS])] for row in islice(sheet.rows, MAX_TITLE_ROWS + 1)]
        headers[sheet] = find_header(top, source.known)
    ranks = {sheet: (min(header.known, 2), header.filled > 0) for sheet, header in headers.items()}
    best = [sheet for sheet, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and headers[best[0]].known:
        raise InputError(
            f"{source.path}: the sheets {some([repr(sheet.title) for sheet in best])} all hold "
            "rows. Hide all but one, or move the rows to one sheet."
        )
    if (header := headers[best[0]]).doubt:
        raise header.doubt.at(source.path, header.position + 1)
    return best[0], header.position


def _cells(path: Path, sheet: Any, data: bytes) -> Iterator[list[Cell]]:
    # The streaming reader shows neither merged cells nor formulas beside their values.
    xml = ZipFile(io.BytesIO(data)).read(sheet._worksheet_path)
    merges: dict[int, dict[int, int]] = {}
    for letters, first, last in _MERGED_DOWN.findall(xml):
        column = column_index_from_string(letters.decode()) - 1
        merges.setdefault(int(first), {})[column] = int(last)
    formulas = _open(data, formulas=True)[sheet.title].rows if _FORMULA.search(xml) else repeat(())
    merged: dict[int, tuple[int, Cell]] = {}
    expansion, count = limits.ExpansionLimit(path), 0
    for number, (stored, written) in enumerate(zip(sheet.rows, formulas, strict=False), 1):
        if (count := count + len(stored) + len(merged) + 1) > MAX_VALUES:
            raise too_many(f"{path}:{number}", MAX_VALUES, "cells")
        if len(stored) > MAX_COLUMNS and stored[-1].value is not None:
            raise too_many(f"{path}:{number}", MAX_COLUMNS, "columns")
        cells = [None if cell.value is None else _shown(cell) for cell in stored]
        for column, cell in enumerate(written):
            if cell.data_type == "f" and cells[column] is None and stored[column].data_type == "n":
                cells[column] = Problem(
                    f"the formula in cell {cell.coordinate} has no stored value",
                    "Save the file from a spreadsheet program, or make the cell text.",
                )
        merged = {column: span for column, span in merged.items() if span[0] >= number}
        if any(cells):
            for column, (_, value) in merged.items():
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        for column, last in merges.get(number, {}).items():
            merged[column] = (last, cells[column] if column < len(cells) else None)
        expansion.add(sum(len(cell) for cell in cells if isinstance(cell, str)))
        yield cells


def _shown(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        cause = f"cell {cell.coordinate} holds the error {value}"
        return Problem(cause, "Mend it, or make it text.")
    if isinstance(value, str):
        return with_line_feeds(_ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return as_typed(value)
    style = cell.number_format or ""
    if style.endswith("%"):
        return f"{value * 100:.15g}%"
    # A spreadsheet keeps 15 digits; the rest is rounding noise.
    digits = str(value) if isinstance(value, int) else f"{value:.15g}"
    return digits.zfill(len(style)) if set(style) == {"0"} else digits
