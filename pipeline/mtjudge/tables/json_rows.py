"""Reads rows from JSON: an object on each line, an array, or an array under one key."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from mtjudge.display import well_formed
from mtjudge.tables import rows
from mtjudge.tables.limits import MAX_TITLE_ROWS
from mtjudge.tables.rows import JsonFloat, Problem, RepeatedName, Rows, Source
from mtjudge.tables.text import CUT_SHORT, damage

_decoder = partial(
    json.JSONDecoder, parse_constant=lambda word: None if word == "NaN" else word, strict=False
)
_DECODER = _decoder(object_pairs_hook=rows.fields, parse_int=rows.Number, parse_float=JsonFloat)
_VERBATIM = _decoder()
# Files joined end to end keep their byte-order marks, and a crash can leave a run of zeros.
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff\x1a\0]*")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_ARRAY_OF_ROWS = re.compile(r'\[\s*([{"\]]|$)')
_PART_OF_JSON = re.compile(r'[{}]|":|^\s*\[\s*(["\[\]]|$)')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_FAULTS = {  # By a word of the `json` module's message.
    "object": "no '{' opens it",
    "Unterminated": "a text with no closing quote begins",
    "property name": "a field's name in double quotes is missing",
    "','": "a comma or a closing bracket is missing",
    "':'": "a colon is missing",
    "value": "a value is missing or not in quotes",
    "escape": "a backslash is not doubled",
}
_REMEDY = "Write one object on each line, with text in double quotes."
_HALF_A_CHARACTER = Problem("a \\u escape is half of a character", "Complete it or remove it.")


def json_rows(source: Source, lines: Iterator[str]) -> Rows:
    decoder = _VERBATIM if source.verbatim else _DECODER
    cursor = _Cursor(_without_titles(lines) if source.titles else lines, decoder)
    arrays, in_array, first = 0, False, True
    while cursor.pass_gap():
        line = cursor.line
        if not in_array and _ARRAY_OF_ROWS.match(cursor.text, cursor.at):
            arrays, in_array = arrays + 1, True
            cursor.move(cursor.at + 1)
        elif in_array and cursor.text[cursor.at] == "]":
            in_array = False
            cursor.move(cursor.at + 1)
        else:
            value, written = _take(cursor, source.lenient, bare_text=in_array and arrays == 1)
            alone = first and not in_array and not cursor.pass_gap()
            first = first and isinstance(value, Problem)
            if isinstance(value, Problem):
                yield line, value
                in_array = in_array and cursor.pass_gap()  # A cut is reported only once.
            elif alone and source.suffix != ".jsonl" and (key := source.wrapped_list(value)):
                yield from source.unwrap(
                    value, key, _item_lines(written, rows.field_name(key), line)
                )
            else:
                yield line, rows.listed_row(value)
    if in_array:
        yield cursor.line, CUT_SHORT


def _without_titles(lines: Iterator[str]) -> Iterator[str]:
    top: list[str] = []
    for line in islice(lines, MAX_TITLE_ROWS + 1):
        if _PART_OF_JSON.search(line):
            return chain(["\n"] * len(top), [line], lines)
        top.append(line)
    return chain(top, lines)


class _Cursor:
    """A place in the file, with as few lines at hand as the value there needs.

    json counts the lines before each error, so on the whole text many errors take quadratic time.
    """

    def __init__(self, lines: Iterator[str], decoder: json.JSONDecoder) -> None:
        self._lines, self._decoder = lines, decoder
        self.text, self.at, self.line = "", 0, 1

    def move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def pass_gap(self) -> bool:
        """Go to the next value, if there is one."""
        while True:
            self.move(_after(_BETWEEN_ROWS, self.text, self.at))
            if self.at < len(self.text):
                return True
            if not self._read_more():
                return False

    def decode(self) -> tuple[Any, int]:
        while True:
            try:
                return self._decoder.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                ran_out = error.pos >= len(self.text) or error.msg.startswith("Unterminated")
                if not (ran_out and self._read_more()):
                    raise

    def take_broken(self) -> str:
        """Take the rest of the line and, after a lone brace, all that is indented under it."""
        indent = self.at - self.text.rfind("\n", 0, self.at) - 1
        taken = [self._take_line()]
        inside = re.compile(rf" {{{indent + 1}}}|\t{{{indent + 1}}}|[ \t]*[}}\n]")
        while taken[0].strip() == "{" and (self.at < len(self.text) or self._read_more()):
            if not inside.match(self.text, self.at):
                break
            taken.append(self._take_line())
        return "".join(taken)

    def _take_line(self) -> str:
        start = self.at
        self.move(self.text.find("\n", start) + 1 or len(self.text))
        return self.text[start : self.at]

    def _read_more(self) -> bool:
        kept = self.text[self.text.rfind("\n", 0, self.at) + 1 :]
        more, size = [], 0
        for line in self._lines:
            more.append(line)
            if (size := size + len(line)) > 4096 + 3 * len(kept):
                break
        if size:
            self.at -= len(self.text) - len(kept)
            self.text = "".join([kept, *more])
        return size > 0


def _take(cursor: _Cursor, lenient: bool, bare_text: bool) -> tuple[Any, str]:
    """Return the value at the cursor, or its problem, and the text as it was written."""
    try:
        value, end = cursor.decode()
        if not isinstance(value, dict) and not (bare_text and isinstance(value, str)):
            raise json.JSONDecodeError("Expecting object", cursor.text, cursor.at)
        written = cursor.text[cursor.at : end]
        if problem := damage(written):
            value = problem
        elif _SURROGATE_ESCAPE.search(written):
            spelled = json.dumps(value, ensure_ascii=False)
            if (repaired := well_formed(spelled)) != spelled:
                value = json.loads(repaired) if lenient else _HALF_A_CHARACTER
    except (ValueError, RecursionError) as error:
        problem = _explain(error, cursor)
        written = cursor.take_broken()
        return damage(written) or problem, written
    cursor.move(end)
    return value, written


def _explain(error: Exception, cursor: _Cursor) -> Problem:
    if isinstance(error, RepeatedName):
        return error.problem
    if not isinstance(error, json.JSONDecodeError):
        return Problem("the JSON is nested hundreds of levels deep", "Flatten it.")
    line = cursor.line + cursor.text.count("\n", cursor.at, error.pos)
    faults = (ours for word, ours in _FAULTS.items() if word in error.msg)
    where = f"{next(faults, 'something is wrong')} at line {line} column {error.colno}"
    return Problem(f"this is not a JSON object ({where})", _REMEDY)


def _item_lines(written: str, name: str, line: int) -> Iterator[int]:
    """Yield the line of each item in the list `name` of a valid object that starts on `line`."""

    def past(at: int) -> int:
        return _after(_BETWEEN_VALUES, written, _VERBATIM.raw_decode(written, at)[1])

    at, counted = _after(_BETWEEN_VALUES, written, 1), 0
    while rows.field_name(well_formed(_DECODER.raw_decode(written, at)[0])) != name:
        at = past(past(at))
    at = _after(_BETWEEN_VALUES, written, past(at) + 1)
    while written[at] != "]":
        line += written.count("\n", counted, at)
        yield line
        counted, at = at, past(at)


def _after(gap: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := gap.match(text, at)) else at
