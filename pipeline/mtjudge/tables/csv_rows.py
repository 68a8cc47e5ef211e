"""Reads rows from CSV and TSV files, whichever separator they use."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from mtjudge.tables.grid import Header, find_header, grid_rows, is_blank
from mtjudge.tables.limits import MAX_TEXT_BYTES, MAX_TITLE_ROWS
from mtjudge.tables.rows import Known, Problem, Rows, Source
from mtjudge.tables.text import CUT_SHORT, damage

_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\W*', re.IGNORECASE)
# For a file of one column, where a comma is part of the text.
_NO_SEPARATOR = "\x1f"
_SAMPLED_CHARACTERS = 2**16
_QUOTING = "Put double quotes around the cell, and write each quote inside it twice."


def csv_rows(source: Source, lines: Iterator[str]) -> Rows:
    csv.field_size_limit(MAX_TEXT_BYTES)
    top = list(islice(lines, MAX_TITLE_ROWS + 1))
    separators = "\t,;|" if source.suffix == ".tsv" else ",;\t|"
    if hint := _EXCEL_HINT.fullmatch(top[0]):
        separators, top[0] = hint[1], "\n"
    trials = {separator: _try(top, separator, source.known) for separator in separators}
    separator = max(trials, key=lambda each: trials[each][0][:2])
    header, cells, line = trials[separator]
    if problem := damage("".join(cells)) or header.doubt:
        raise problem.at(source.path, line)
    if header.filled:
        # Where the header has a space after each separator, so have the rows.
        spaced = len(cells) > 1 and top[line - 1].count(f"{separator} ") == len(cells) - 1
        separator = separator if len(cells) > 1 else _NO_SEPARATOR
        feed = _Lines(chain(top[line:], lines), line)
        body = _body(feed, separator, spaced, len(cells), source.lenient)
        yield from grid_rows(source, (line, cells), body)
    elif any(line.strip() for line in lines):
        raise Problem("there is no header", "Name the columns on line 1.").at(source.path, 1)


def _try(top: list[str], separator: str, known: Known) -> tuple[Header, list[str], int]:
    """Return the header that this separator gives, its cells, and the line that it ends on."""
    sample = (line[:_SAMPLED_CHARACTERS] for line in top)
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=separator != " ")
    rows = [(cells, reader.line_num) for cells in reader]
    header = find_header([cells for cells, _ in rows], known)
    return header, *rows[header.position]


class _Lines:
    """The parser's lines, which can be read again when an unclosed quote has taken too many."""

    def __init__(self, lines: Iterator[str], line: int) -> None:
        self._lines = lines
        self._again: deque[str] = deque()
        self.taken: list[str] = []
        self.line = line
        self.doubtful_until = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        self.taken.append(self._again.popleft() if self._again else next(self._lines))
        self.line += 1
        return self.taken[-1].removeprefix("\ufeff").removesuffix("\x1a")

    def give_back(self) -> None:
        """Put back all of the row's lines but its first. No line goes back twice, to save time."""
        if self.line - len(self.taken) + 1 >= self.doubtful_until:
            self._again.extend(self.taken[1:])
            self.doubtful_until = self.line
            self.line -= len(self.taken) - 1


def _body(
    feed: _Lines, separator: str, spaced: bool, width: int, lenient: bool
) -> Iterator[tuple[int, list[str] | Problem]]:
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=spaced, strict=True)
    while True:
        line, feed.taken = feed.line + 1, []
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cells = feed.taken[0].removesuffix("\n").split(separator)
            # Tabs need no quoting, so many writers leave the quotes in `"Hi" in French?` alone.
            unquoted = separator in ("\t", _NO_SEPARATOR) and "expected after" in str(error)
            if not (unquoted and len(feed.taken) == 1 and len(cells) == width):
                problem = Problem("a quote is not closed where its cell ends", _QUOTING)
                yield line, damage(feed.taken[-1]) or problem
                feed.give_back()
                continue
        # People leave out blank cells at the end of a row, but so does damage.
        cut = lenient and not feed.taken[-1].endswith("\n")
        yield line, _check(cells, width, cut, line <= feed.doubtful_until) or cells


def _check(cells: list[str], width: int, cut: bool, doubtful: bool) -> Problem | None:
    if problem := damage("".join(cells)):
        return problem
    short = len(cells) < width and not all(map(is_blank, cells))
    if short and cut:
        return CUT_SHORT
    if (short and doubtful) or not all(map(is_blank, cells[width:])):
        return Problem(f"the header has {width} cells, and this row has {len(cells)}", _QUOTING)
    return None
