"""Questions grouped by one of their columns, or by their day."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from pydantic import JsonValue

from mtjudge.analysis.selection import Selection
from mtjudge.config.columns import as_text, cell_of, columns_of
from mtjudge.config.definitions import Question
from mtjudge.errors import InputError, suggest
from mtjudge.store.reader import Reader

Value = JsonValue | date


class Parts(NamedTuple):
    """Parallel lists of questions' keys and their groups' numbers, as the queries take them."""

    keys: list[int]
    parts: list[str]


class Groups(NamedTuple):
    values: list[Value]
    """They are in order. None comes last, and stands for the questions that have no value."""
    parts: Parts


def by_column(reader: Reader, shown: Selection, name: str) -> Groups:
    return grouped({key: cell_of(row, name) for key, row, _ in _questions(reader, shown)})


def by_day(reader: Reader, shown: Selection) -> Groups:
    return grouped({key: day for key, _, day in _questions(reader, shown)})


def grouped(cells: Mapping[int, Value]) -> Groups:
    """Group questions by their cells. One whose cell is a list is in the group of each item."""
    values: dict[str, Value] = {}
    members: dict[str, list[int]] = {}
    for key, cell in cells.items():
        own = {_text(item): item for item in (cell if isinstance(cell, list) else [cell])}
        own.pop("", None)
        for text, value in (own or {"": None}).items():
            values.setdefault(text, value)
            members.setdefault(text, []).append(key)
    texts = sorted(values, key=_place)
    keys = [key for text in texts for key in members[text]]
    parts = [str(number) for number, text in enumerate(texts) for _ in members[text]]
    return Groups([values[text] for text in texts], Parts(keys, parts))


def labels_of(cell: Value) -> list[str]:
    """Return the text of each group that a question with this cell is in."""
    return [text for text in map(_text, cell if isinstance(cell, list) else [cell]) if text]


def known_columns(reader: Reader, selections: Iterable[Selection]) -> list[str]:
    rows = (row for shown in selections for _, row, _ in _questions(reader, shown))
    return [*dict.fromkeys(path for row in rows for path in _paths(columns_of(row)))]


def unknown_column(reader: Reader, selections: Iterable[Selection], name: str) -> InputError:
    known = known_columns(reader, selections)
    return InputError(f"no question has a value in a column '{name}'. {suggest(name, known)}")


def _questions(reader: Reader, shown: Selection) -> Iterator[tuple[int, Question, date | None]]:
    rows = reader.rows("leaderboard.columns", **shown._asdict())
    for key, id_, category, tags, meta, day in rows:
        yield key, Question(id_, category, (), tags=tuple(tags), meta=json.loads(meta or "{}")), day


def _paths(columns: Mapping[str, JsonValue]) -> Iterator[str]:
    for name, value in columns.items():
        if isinstance(value, Mapping):
            yield from (f"{name}.{path}" for path in _paths(value))
        elif value not in (None, "", []):
            yield name


def _text(value: Value) -> str:
    return value.isoformat() if isinstance(value, date) else as_text(value).strip()


def _place(text: str) -> tuple[int, float, str]:
    """Numbers come first and by size, also where a sheet holds them as text."""
    if text.removeprefix("-").replace(".", "", 1).isdecimal():
        return 0, float(text), text
    return 1 if text else 2, 0, text.casefold()
