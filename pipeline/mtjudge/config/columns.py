"""A question's columns by name, for placeholders, `where` and the slices of results."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from pydantic import JsonValue

from mtjudge.config.definitions import Question, digest

EVERY_COLUMN = "*"


def columns_of(question: Question) -> dict[str, JsonValue]:
    """Return the row's other columns, and those of ours that say what kind of row it is."""
    ours: dict[str, JsonValue] = {"id": question.id, "category": question.category}
    if question.tools:
        ours["tools"] = json.loads(question.tools)
    return {**question.meta, **ours, **({"tags": [*question.tags]} if question.tags else {})}


def cell_of(question: Question, name: str) -> JsonValue:
    """Return a column's value, or None if it is blank. Dots lead into a mapping."""
    return _within(columns_of(question), name)


def names_in(questions: Iterable[Question]) -> list[str]:
    return list(dict.fromkeys(name for question in questions for name in columns_of(question)))


def as_text(value: JsonValue) -> str:
    """Write a cell as a sheet would hold it, so that a file's format changes no request."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def columns_digest(question: Question, names: Sequence[str]) -> int:
    """Return a number that changes when any of these columns does."""
    cells = [columns_of(question) if n == EVERY_COLUMN else cell_of(question, n) for n in names]
    return int(digest(cells), 16) >> 65


def _within(value: JsonValue, name: str) -> JsonValue:
    if not isinstance(value, Mapping):
        return None
    by_name = {plain_name(key): item for key, item in value.items()}
    if (whole := plain_name(name)) in by_name:  # A name may itself hold a dot.
        return by_name[whole]
    first, dot, rest = name.partition(".")
    return _within(by_name.get(plain_name(first)), rest) if dot else None


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())
