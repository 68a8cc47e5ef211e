"""Rows as a table, JSON, CSV, Markdown or LaTeX, with text escaped as each of them needs."""

import csv
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal

from rich.cells import cell_len

from mtjudge.api.rows import Row
from mtjudge.cli.options import Format
from mtjudge.cli.render import latex
from mtjudge.display import inert

Column = tuple[str, str, Callable[[Row], str]]
"""A heading, a field, and a function that makes a row's cell.

Unless the field is "", the column is left out where no row has a value in that field.
"""

_WIDEST_CELL = 100
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_FIGURE = re.compile(r"[-+$<]?[\d.,]+%?( of [\d,]+( passed)?| graded| to [-+]?[\d.]+%?)?|-?")


def print_rows(columns: Sequence[str], rows: Iterable[Mapping[str, object]], form: Format) -> None:
    if form is Format.JSON:
        # ASCII only, which also keeps every control character away from a terminal.
        lines = [json.dumps(_jsonable(row)) for row in rows]
        print("[" + ",\n ".join(lines) + "]")
    elif form is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, columns))
        writer.writerows([_csv_cell(row[column]) for column in columns] for row in rows)
    else:
        print_table(columns, [[_brief(row[column]) for column in columns] for row in rows], form)


def print_columns(
    title: str, columns: Sequence[Column], rows: Sequence[Row], form: Format, skip: range = range(0)
) -> None:
    """Print a titled table, with one line in place of the rows whose positions are in `skip`."""
    print_paragraph(title, form)
    filled = {field for row in rows for field, value in row.items() if value}
    used = [(heading, cell) for heading, field, cell in columns if not field or field in filled]
    body = [[cell(row) for _, cell in used] for row in rows]
    if skip:
        body[skip.start : skip.stop] = [[f"({len(skip):,} more)", *[""] * (len(used) - 1)]]
    print_table([heading for heading, _ in used], body, form)
    print()


def print_table(header: Sequence[str], body: Sequence[Sequence[str]], form: Format) -> None:
    """Print at full width, however narrow the terminal: a figure cut short would mislead."""
    clean = {Format.MARKDOWN: _markdown_cell, Format.LATEX: latex.escape}.get(form, _table_cell)
    lines = [[clean(cell) for cell in line] for line in (header, *body)]
    widths = [max(3, *map(cell_len, column)) for column in zip(*lines, strict=True)]
    right = [all(_FIGURE.fullmatch(line[n]) for line in body) for n in range(len(header))]
    lines = [list(map(_padded, line, widths, right)) for line in lines]
    if form is Format.LATEX:
        print(*latex.tabular(lines, right), sep="\n")
        return
    lines.insert(1, ["-" * width for width in widths])
    for cells in lines:
        print(f"| {' | '.join(cells)} |" if form is Format.MARKDOWN else "  ".join(cells).rstrip())


def _padded(cell: str, width: int, flush_right: bool) -> str:
    gap = " " * (width - cell_len(cell))
    return gap + cell if flush_right else cell + gap


def print_text(text: str, form: Format = Format.TABLE) -> None:
    print({Format.MARKDOWN: _markdown_cell, Format.LATEX: latex.comment}.get(form, inert)(text))


def print_paragraph(lines: str | Sequence[str], form: Format) -> None:
    for line in [lines] if isinstance(lines, str) else lines:
        print_text(line, form)
    print()


def warn(*lines: str) -> None:
    sys.stdout.flush()
    for line in lines:
        print(inert(line), file=sys.stderr, flush=True)


def _jsonable(value: object) -> object:
    match value:
        case Mapping():
            return {key: _jsonable(item) for key, item in value.items()}
        case list() | tuple():
            return [_jsonable(item) for item in value]
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case float():
            return value if math.isfinite(value) else None
        case date() | time():
            return value.isoformat()
        case None | str() | int():
            return value
    return str(value)


def _text(value: object) -> str:
    plain = _jsonable(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _brief(value: object) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.4g}" if 0 < abs(value) < 0.01 else str(round(value, 4))
    return "" if value is None else _text(value)


def _csv_cell(value: object) -> str:
    text = "" if value is None else inert(_text(value))
    # A spreadsheet would run it as a formula.
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text


def _table_cell(text: str) -> str:
    line = inert(text).replace("\n", "\\n").replace("\t", " ")
    return line if len(line) <= _WIDEST_CELL else f"{line[: _WIDEST_CELL - 3]}..."


def _markdown_cell(text: str) -> str:
    escaped = _MARKDOWN.sub(lambda found: f"\\{found[0]}", inert(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace("\n", "<br>")
