"""Reads the fields that the rows of many formats share: ids, names, turns and messages."""

import re
from typing import Any, NamedTuple

from mtjudge.benches.cells import number, written_list
from mtjudge.benches.questions import MAX_TURNS, turn_number
from mtjudge.display import well_formed
from mtjudge.interop.result_file import BOOKKEEPING, Item, Note
from mtjudge.tables import JsonFloat, Row

ID_FIELDS = ("question_id", "uid", "id")
JUDGE_FIELDS = ("judge", "judge_model")
_NO_TURN = Note("no_turn", "kept", "no 'turn', so taken as turn 1")
_LONGEST_NAME = 300
_ROLES = {"system": "s", "developer": "s", "user": "u", "assistant": "a"}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_TOOL_USE = "it holds a tool call or a tool's result, and only plain conversations are imported"


class UnreadableError(Exception):
    """A row must be left out. The message quotes no value, so that like rows share one note."""


class Fields(dict[str, Any]):
    """A row, or an object in one, that records which fields `get` has read."""

    def __init__(self, row: Row) -> None:
        super().__init__(row)
        self._read: set[str] = set()

    def get(self, field: str, default: Any = None) -> Any:
        self._read.add(field)
        return super().get(field, default)

    def unread(self) -> set[str]:
        """Return the quoted names of the fields that hold something and were never read."""
        others = self.keys() - self._read
        return {f"'{str(field)[:40]}'" for field in others if self[field] not in (None, "", [], {})}


def first(row: Row, *fields: str) -> Any:
    return next((row[field] for field in fields if row.get(field) is not None), None)


def name(value: object, field: str) -> str:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise UnreadableError(f"'{field}' is missing")
    if not isinstance(value, str) or not value.strip().isprintable() or len(value) > _LONGEST_NAME:
        raise UnreadableError(f"'{field}' is not one short line of text")
    return value.strip()


def text(value: object) -> str | None:
    """Return text exactly as written, since a new judge must see what the last one saw."""
    return well_formed(value) if isinstance(value, str) else None


def listed(value: object) -> list[Any] | None:
    """Return the value if it is a list, or the list that a CSV cell spells out."""
    return value if isinstance(value, list) else written_list(value)


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes") or number(value) == 1


def has_id(row: Row) -> bool:
    return not row.keys().isdisjoint(ID_FIELDS)


def item_of(row: Row) -> Item:
    """Start an item with the row's question id and category."""
    written = first(row, *ID_FIELDS)
    item = Item(written if isinstance(written, JsonFloat) else name(written, "question_id"))
    item.category = text(row.get("category"))
    return item


def turn_of(row: Row, item: Item) -> int:
    """Return the row's turn. A blank one is refused, since as turn 1 it would replace another."""
    if "turn" not in row:
        item.notes.append(_NO_TURN)
        return 1
    if (turn := turn_number(row.get("turn"))) is None:
        raise UnreadableError(f"'turn' is not a number from 1 to {MAX_TURNS:,}")
    return turn


def pair(row: Row, one: str, other: str) -> tuple[str, str]:
    models = name(row.get(one), one), name(row.get(other), other)
    if models[0] == models[1]:
        raise UnreadableError("a model meets itself")
    return models


def by_turn(messages: list[str | None]) -> dict[int, str]:
    return {turn: said for turn, said in enumerate(messages[:MAX_TURNS], 1) if said}


class Conversation(NamedTuple):
    asked: list[str | None]
    replies: list[str | None]
    """Each reply follows the user's message at the same position."""
    system: str


def conversation(messages: object, item: Item) -> Conversation:
    """Split messages by role. They must alternate, or a reply would follow the wrong message."""
    said = listed(messages) or []
    texts = [content(message, item) for message in said]
    order = "".join(_ROLES.get(_role(message), "?") for message in said)
    _check_order(order)
    asked, replies, systems = (
        [each for each, role in zip(texts, order, strict=True) if role == wanted]
        for wanted in "uas"
    )
    if replies and len(asked) > len(replies):
        item.left_out.add("a last message that has no reply")
    return Conversation(asked, replies, "\n\n".join(filter(None, systems)))


def _check_order(order: str) -> None:
    # The user's messages alone are a list of turns, and one reply alone answers the first turn.
    if re.fullmatch("s*(u*|a|(ua)+u?)", order):
        return
    faults = {
        r"\?": "a message's role is not system, user or assistant",
        "^s*a": "the assistant speaks first",
        "uu": "the user writes twice in a row",
        "aa": "the assistant writes twice in a row",
        "s": "a system message comes in the middle",
    }
    fault = next(cause for pattern, cause in faults.items() if re.search(pattern, order))
    raise UnreadableError(f"{fault}, so its replies cannot be paired with turns")


def content(message: object, item: Item) -> str | None:
    """Return the text of a message, and note its other parts as left out."""
    if not isinstance(message, dict):
        return text(message)
    said = Fields(message)
    if _role(said) in ("tool", "function") or said.get("tool_calls") or said.get("function_call"):
        raise UnreadableError(_TOOL_USE)
    others: set[str] = set()
    value = first(said, "content", "refusal")
    if isinstance(value, list):
        found: str | None = "\n".join(filter(None, (_part(part, others) for part in value)))
    else:
        found = _part(value, others)
    # Stored as a blank answer, it would count as a failure of a model that did reply.
    if not (found or "").strip() and (others or said.get("audio")):
        raise UnreadableError("a message holds no text, but only an image or the like")
    item.left_out |= others | said.unread()
    return found


def _part(part: object, others: set[str]) -> str | None:
    if not isinstance(part, dict):
        return text(part)
    said = Fields(part)
    kind = str(said.get("type") or "text")
    if re.search("tool|function", " ".join([kind, *said.unread()])):
        raise UnreadableError(_TOOL_USE)
    if kind not in _TEXT_PARTS:
        others.add(f"a message's '{kind[:40]}' part")
        return None
    found = text(first(said, "text", "answer", "refusal"))
    others |= said.unread() - BOOKKEEPING
    return found


def _role(message: object) -> str:
    return str(message.get("role")).strip().lower() if isinstance(message, dict) else ""
