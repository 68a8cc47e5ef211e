"""Reads texts, numbers, lists and conversations out of the shapes that they take in a cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from mtjudge.benches.columns import is_empty
from mtjudge.config.files import with_line_feeds
from mtjudge.display import well_formed
from mtjudge.errors import InputError

_WRITTEN_LIST = re.compile(
    r"""\s*\[\s*(\]|(["'\u201c{\[]|null\b|None\b).*["'\u201d}\]le],?\s*\])\s*""", re.DOTALL
)
_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_CONTENT_FIELDS = ("content", "value", "text", "page_content")
_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "model", "bot", "ai"], "assistant"),
}


class Conversation(NamedTuple):
    turns: tuple[str, ...]
    system: str | None = None
    history: tuple[str, ...] = ()
    last_reply: str | None = None


def text(name: str, value: Any) -> str | None:
    """Return the text, or None if blank. Line ends become `\\n`, as CSV cannot keep others."""
    match value:
        case None | str() if is_empty(value):
            return None
        case str():
            return with_line_feeds(well_formed(value))
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
    raise InputError(f"'{name}' holds a list or an object where text belongs. Write it as text.")


def written_list(value: Any) -> list[Any] | None:
    """Return the list that a cell spells out, in JSON or as pandas writes one."""
    if not isinstance(value, str) or not _WRITTEN_LIST.fullmatch(value):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(value, parse_int=str, parse_float=str, strict=False))
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        items = list(ast.literal_eval(value.strip()))
        # numpy writes no commas, and Python would join its texts into one.
        if "".join(repr(items).split()) == "".join(value.split()):
            return items
    return None


def items(name: str, value: Any) -> list[Any]:
    """Return the entries of a cell that may hold several."""
    if isinstance(value, list):
        return value
    if (written := written_list(value)) is not None:
        return written
    if name.endswith(("s", "history")) and isinstance(value, str) and _WRITTEN_LIST.match(value):
        raise InputError(f"""'{name}' is not a valid list. Write it as JSON: ["one", "two"].""")
    return [] if value is None else [value]


def texts(name: str, values: list[Any]) -> tuple[str, ...]:
    found = tuple(filter(None, (text(name, value) for value in values)))
    if len(found) < len(values):
        raise InputError(f"'{name}' has a blank entry. Fill it in, or remove it.")
    return found


def documents(name: str, value: Any) -> list[str]:
    written = written_list(value)
    if written and not name.endswith("s") and not all(isinstance(each, str) for each in written):
        value = [value]  # One document, which happens to be JSON.
    titled = (
        [
            text(name, each.get("title")) if isinstance(each, dict) else None,
            text(name, _content(name, each)),
        ]
        for each in items(name, value)
    )
    return ["\n".join(filter(None, parts)) for parts in titled if any(parts)]


def conversation(name: str, value: Any) -> Conversation:
    """Read one question, a list of turns, or a list of messages with their roles."""
    if isinstance(value, str) and name not in ("turns", "messages", "conversations"):
        # Here a list may be the question itself, so only messages are unpacked.
        written = written_list(value)
        value = written if written and all(map(_role, written)) else [value]
    entries = items(name, value)
    said = texts(name, [_content(name, entry) for entry in entries])
    if not any(map(_role, entries)):
        return Conversation(said)
    roles = [_ROLES.get(_role(entry).lower(), "other") for entry in entries]
    order = "".join(role[0] for role in roles)
    if not re.fullmatch(r"s?(u+|(ua)+u)a?", order):
        raise InputError(
            f"the roles in '{name}' must be: an optional system, then only user, or user and "
            "assistant by turns. Remove or join the other messages."
        )
    turns = tuple(each for each, role in zip(said, order, strict=True) if role == "u")
    replies = tuple(each for each, role in zip(said[:-1], order, strict=False) if role == "a")
    return Conversation(
        turns, said[0] if order[0] == "s" else None, replies, said[-1] if order[-1] == "a" else None
    )


def _role(message: Any) -> str:
    role = message.get("role") or message.get("from") if isinstance(message, dict) else None
    return role if isinstance(role, str) else ""


def _content(name: str, message: Any) -> Any:
    """Return what a message or a document says, whether it is an object or bare text."""
    if not isinstance(message, dict) or not message.keys() & _CONTENT_FIELDS:
        return message
    content = next(filter(None, map(message.get, _CONTENT_FIELDS)), None)
    if not isinstance(content, list):
        return content
    parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    if not all(isinstance(part, str) for part in parts):
        raise InputError(f"'{name}' holds an image or a tool call. Only text can be asked.")
    return "\n".join(map(str, parts))


def number(value: object) -> float | None:
    """Read a number as spreadsheets write it. A comma is a decimal mark, as ours are all small."""
    written = str(value).strip().replace(",", ".").replace("\u2212", "-")
    return float(written) if _NUMBER.fullmatch(written) else None
