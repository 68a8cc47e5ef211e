"""A conversation, paired in the order of its messages."""

import re
from typing import NamedTuple

from mtjudge.interop import fields
from mtjudge.interop.fields import Fields, UnreadableError
from mtjudge.interop.result_file import BOOKKEEPING, Item

_ROLES = {"system": "s", "developer": "s", "user": "u", "assistant": "a"}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_TOOL_USE = "it holds a tool call or a tool's result, and only plain conversations are imported"


class Conversation(NamedTuple):
    asked: list[str | None]
    replies: list[str | None]
    """Each follows the user's message of the same position."""
    system: str


def conversation(messages: object, item: Item) -> Conversation:
    """Turns alternate, so any other order would put a reply after the wrong message."""
    listed = fields.listed(messages) or []
    texts = [content(message, item) for message in listed]
    order = "".join(_ROLES.get(_role(message), "?") for message in listed)
    if problem := _disorder(order):
        raise UnreadableError(problem)
    asked, replies, systems = (
        [text for text, role in zip(texts, order, strict=True) if role == wanted]
        for wanted in "uas"
    )
    if replies and len(asked) > len(replies):
        item.left_out.add("a last message that has no reply")
    return Conversation(asked, replies, "\n\n".join(filter(None, systems)))


def _disorder(order: str) -> str | None:
    """The user's messages alone are a list of turns, and one reply alone is to the first turn."""
    if re.fullmatch("s*(u*|a|(ua)+u?)", order):
        return None
    faults = {
        r"\?": "a message's role is not system, user or assistant",
        "^s*a": "the assistant speaks first",
        "uu": "the user writes twice in a row",
        "aa": "the assistant writes twice in a row",
        "s": "a system message comes in the middle",
    }
    fault = next(cause for pattern, cause in faults.items() if re.search(pattern, order))
    return f"{fault}, so its replies cannot be paired with turns"


def content(message: object, item: Item) -> str | None:
    """The text of a message, out of whatever wraps it. The rest is noted as left out."""
    if not isinstance(message, dict):
        return fields.text(message)
    said = Fields(message)
    if _role(said) in ("tool", "function") or said.get("tool_calls") or said.get("function_call"):
        raise UnreadableError(_TOOL_USE)
    others: set[str] = set()
    text: str | None
    match fields.first(said, "content", "refusal"):
        case list(parts):
            text = "\n".join(filter(None, (_part(part, others) for part in parts)))
        case dict(wrapped):
            text = _part(wrapped, others)
        case plain:
            text = fields.text(plain)
    # It would be stored as a failure of the model, which did reply.
    if not (text or "").strip() and (others or said.get("audio")):
        raise UnreadableError("a message holds no text, but only an image or the like")
    item.left_out |= others | said.unread()
    return text


def _part(part: object, others: set[str]) -> str | None:
    if not isinstance(part, dict):
        return fields.text(part)
    said = Fields(part)
    kind = str(said.get("type") or "text")
    if re.search("tool|function", " ".join([kind, *said.unread()])):
        raise UnreadableError(_TOOL_USE)
    if kind not in _TEXT_PARTS:
        others.add(f"a message's '{kind[:40]}' part")
        return None
    text = fields.text(fields.first(said, "text", "answer", "refusal"))
    others |= said.unread() - BOOKKEEPING
    return text


def _role(message: object) -> str:
    return str(message.get("role")).strip().lower() if isinstance(message, dict) else ""
