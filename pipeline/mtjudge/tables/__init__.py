"""Reads rows from JSON, YAML, CSV, XLSX and Parquet files, the same whatever the type of file."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from mtjudge.config.files import first_bytes
from mtjudge.errors import InputError
from mtjudge.tables.csv_rows import csv_rows
from mtjudge.tables.json_rows import json_rows
from mtjudge.tables.limits import MAX_ROWS, too_many
from mtjudge.tables.rows import JsonFloat, Known, Number, Problem, Row, Rows, Source, as_written
from mtjudge.tables.text import read_lines, unfenced
from mtjudge.tables.yaml_rows import yaml_rows

__all__ = ["SUFFIXES", "JsonFloat", "Number", "Row", "as_written", "read_rows", "stem"]

_TEXT_READERS: dict[str, Callable[[Source, Iterator[str]], Rows]] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], json_rows),
    **dict.fromkeys([".yaml", ".yml"], yaml_rows),
    **dict.fromkeys([".csv", ".tsv"], csv_rows),
}
SUFFIXES = (*_TEXT_READERS, ".xlsx", ".parquet")
"""The known suffixes, in lower case. Any of them may be followed by `.gz`."""
Skip = Callable[[int, str], None]


def read_rows(
    path: Path,
    *,
    known: Known = lambda _: False,
    skip: Skip | None = None,
    titles: bool = False,
    verbatim: bool = False,
) -> Iterator[tuple[int, Row]]:
    """Yield each row of the file, with its line or row number.

    Field names come in lower case with underscores, numbers as the text that was typed, and blank
    cells and NaN as None. A bare text in a list of rows comes as the field `text`. With
    `verbatim`, the names and numbers in JSON stay as they are.

    `known` says which names the caller expects, which tells a header from a title and a row from
    an object that wraps the rows. A row that cannot be read is an error, unless there is a `skip`
    to take its line and the cause. A title above JSON counts as such a row, unless `titles` allows
    it; one above a header never does.
    """
    source = Source(path, _unzipped(path).suffix.lower(), known, skip is not None, titles, verbatim)
    for count, (line, row) in enumerate(_rows(source), 1):
        if count > MAX_ROWS:
            raise too_many(f"{path}:{line}", MAX_ROWS, "rows")
        if not isinstance(row, Problem):
            yield line, row
        elif skip:
            skip(line, row.cause)
        else:
            raise row.at(path, line)


def stem(path: Path) -> str:
    """Return the file's name, less `.gz` and the suffix of its type."""
    path = _unzipped(path)
    return path.stem if path.suffix.lower() in SUFFIXES else path.name


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _rows(source: Source) -> Rows:
    # A pipe can be read only once. The binary formats' libraries are slow to import.
    magic = first_bytes(source.path, 4) if source.path.is_file() else b""
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(
            f"{source.path}: is an .xls workbook, or has a password. Save it as plain .xlsx."
        )
    if magic == b"PAR1" or source.suffix == ".parquet":
        from mtjudge.tables.parquet_rows import parquet_rows

        return parquet_rows(source)
    if magic == b"PK\x03\x04" or source.suffix == ".xlsx":
        from mtjudge.tables.xlsx_rows import xlsx_rows

        return xlsx_rows(source)
    lines = read_lines(source.path)
    first = next(lines, "")
    if first.startswith("```"):  # Pasted from a chat, with its fence.
        first, lines = "\n", unfenced(lines)
    likeliest = json_rows if first.lstrip()[:1] in "{[" else csv_rows
    return _TEXT_READERS.get(source.suffix, likeliest)(source, chain([first], lines))
