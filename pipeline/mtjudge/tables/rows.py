"""The types and rules that the readers of all types of file share."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from pathlib import Path
from typing import Any

from mtjudge.errors import InputError

Row = dict[str, Any]
Known = Callable[[str], bool]


@dataclass(frozen=True)
class Problem:
    """The reason that a row cannot be read, and what to do about it."""

    cause: str
    remedy: str

    def at(self, path: Path, line: int) -> InputError:
        return InputError(f"{path}:{line}: {self.cause}. {self.remedy}")


Rows = Iterator[tuple[int, Row | Problem]]


@dataclass(frozen=True)
class Source:
    """A file, and how the caller wants it to be read."""

    path: Path
    suffix: str
    known: Known
    lenient: bool
    """Whether reading goes on after a problem."""
    titles: bool
    """Whether plain text above JSON is passed over."""
    verbatim: bool = False
    """Whether JSON keeps its names as they are spelled, and its numbers as numbers."""

    def wrapped_list(self, whole: Row) -> str | None:
        """Return the field that holds the rows, unless the file's only object is itself a row."""
        lists = {name: value for name, value in whole.items() if isinstance(value, list)}
        names = [name for name in lists if name in _LISTS_OF_ROWS]
        if not names and not any(map(self.known, whole)):
            names = [
                name
                for name, items in lists.items()
                if items and isinstance(items[0], dict) and any(map(self.known, items[0]))
            ]
        return names[0] if len(names) == 1 else None

    def unwrap(self, whole: Row, name: str, lines: Iterable[int]) -> Rows:
        """Yield the rows under `name`, each with the known fields beside it, such as `system`."""
        shared = {key: value for key, value in whole.items() if key != name and self.known(key)}
        for line, item in zip(lines, whole[name], strict=False):
            row = listed_row(item)
            yield line, row if isinstance(row, Problem) else shared | row


class Number(str):
    """A number. It is text as typed, and JSON would read it."""


class JsonFloat(Number):
    """A JSON number with a point or an exponent."""


class FieldName(str):
    """A field's name in lower case with underscores, which was typed otherwise."""

    typed: str


class Struct(dict[str, Any]):
    """An object from Parquet, which gives it a null for each field that only others have."""


class RepeatedName(ValueError):
    @property
    def problem(self) -> Problem:
        return Problem(f"the field '{self}' appears twice", "Keep one.")


_NOT_A_ROW = Problem("this is not a row of named fields", "Give each value the name of its column.")
_LISTS_OF_ROWS = {"data", "rows", "records", "items", "examples", "samples", "tests", "cases"}
_LISTS_OF_ROWS |= {"test_cases", "questions", "prompts"}


@lru_cache(maxsize=4096)
def field_name(typed: str) -> str:
    return "_".join(typed.lower().replace("-", " ").replace("\ufeff", "").split())


@lru_cache(maxsize=4096)
def key_for(typed: str) -> str:
    """Return the field's name, in a form from which `as_written` can restore its spelling."""
    if (name := field_name(typed)) == typed:
        return name
    (key := FieldName(name)).typed = typed
    return key


def as_written(value: object) -> object:
    """Give a cell back its numbers and the spelling of its names, which a JSON Schema needs."""
    match value:
        case Number():
            return json.loads(value)
        case list():
            return list(map(as_written, value))
        case dict():
            return {
                key.typed if isinstance(key, FieldName) else key: as_written(item)
                for key, item in value.items()
                if item is not None or not isinstance(value, Struct)
            }
    return value


def fields(pairs: Iterable[tuple[str, Any]]) -> Row:
    row: Row = {}
    for typed, value in pairs:
        if (name := key_for(typed)) in row:
            raise RepeatedName(name)
        row[name] = value
    return row


def as_typed(value: object) -> str | bool | None:
    """Return a number or a date of a binary file as a person would have typed it."""
    match value:
        case None | bool() | str():
            return value
        case float() if math.isnan(value):
            return None
        case float():
            return repr(value).removesuffix(".0")
        case datetime() if value.time() == time() and not value.tzinfo:
            return str(value.date())
    return str(value)


def listed_row(item: object) -> Row | Problem:
    if isinstance(item, str):
        return {"text": item}
    return item if isinstance(item, dict) else _NOT_A_ROW
