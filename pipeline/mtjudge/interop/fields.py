"""Reads what the rows of many formats share: ids, names, messages, answers and judges' replies."""

import re
from typing import Any, NamedTuple

from mtjudge.benches.files.cells import number, written_list
from mtjudge.benches.files.questions import MAX_TURNS, turn_number
from mtjudge.display import well_formed
from mtjudge.interop.result_file import BOOKKEEPING, Entry, Item, Note
from mtjudge.judging.imported_texts import BETWEEN_REPLIES
from mtjudge.judging.markers import Choice, Context, read_verdict
from mtjudge.judging.traces import trace_of
from mtjudge.providers.loose_json import parse
from mtjudge.providers.values import Answer
from mtjudge.tables import JsonFloat, Row

ID_FIELDS = ("question_id", "uid", "id")
JUDGE_FIELDS = ("judge", "judge_model")
_NO_TURN = Note("no_turn", "kept", "no 'turn', so taken as turn 1")
_LONGEST_NAME = 300
_ROLES = {"system": "s", "developer": "s", "user": "u", "assistant": "a"}
_WRONG_ORDERS = {
    r"\?": "a message's role is not system, user or assistant",
    "^s*a": "the assistant speaks first",
    "uu": "the user writes twice in a row",
    "aa": "the assistant writes twice in a row",
    "s": "a system message comes in the middle",
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_TOOL_USE = "it holds a tool call or a tool's result, and only plain conversations are imported"
_FAILED_CALL = "$ERROR$"
"""What FastChat stores in place of a reply that never came."""

_FAILED = Note("error_text", "no value", f"the answer is {_FAILED_CALL}")
_NULL = Note("null_answer", "no value", "an answer is null, or not text")
_BLANK = Note("blank_answer", "no value", "an answer is blank")
_LOOKS_FAILED = Note("error_word", "kept", "an answer is only the word ERROR")
_MORE_CHOICES = Note("more_choices", "kept", "several choices; the first is taken, as in FastChat")
_NO_REPLY = Note("error_text", "no value", f"the judge's reply is {_FAILED_CALL}")
_NO_ANSWER = Note("judged_error", "no value", f"the judge was shown {_FAILED_CALL} as an answer")
_DISPUTED = Note("other_winner", "kept", "the judge's reply names another winner than the row's")
NO_WINNER = Note("winner_error", "no value", "a game's winner is 'error', or not known")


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
    # The user's messages alone are a list of turns, and one reply alone answers the first turn.
    if not re.fullmatch("s*(u*|a|(ua)+u?)", order):
        fault = next(cause for pattern, cause in _WRONG_ORDERS.items() if re.search(pattern, order))
        raise UnreadableError(f"{fault}, so its replies cannot be paired with turns")
    asked, replies, systems = (
        [each for each, role in zip(texts, order, strict=True) if role == wanted]
        for wanted in "uas"
    )
    if replies and len(asked) > len(replies):
        item.left_out.add("a last message that has no reply")
    return Conversation(asked, replies, "\n\n".join(filter(None, systems)))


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


def read_answers(row: Fields, _: object) -> Item:
    """Read a model's answers from `choices`, or else from `messages`."""
    item = item_of(row)
    match listed(row.get("choices")):
        case [{"turns": list()} as chosen, *others]:
            choice = Fields(chosen)
            texts = [content(turn, item) for turn in choice.get("turns")]
            item.left_out |= choice.unread() - {"'index'"}
            item.notes += [_MORE_CHOICES] if others else []
        case other:
            item.left_out |= {"'choices'"} if other else set()
            asked, texts, item.system = conversation(row.get("messages"), item)
            item.asked = by_turn(asked)
    if not 0 < len(texts) <= MAX_TURNS:
        raise UnreadableError(f"it holds no answer, or more than {MAX_TURNS:,}")
    model = text(first(row, "model_id", "model")) or ""
    cut_off = set(map(str, listed(row.get("truncated_turns")) or ()))
    unasked = set(map(str, listed(row.get("missing_turns")) or ()))
    details = dict(enumerate(listed(row.get("details")) or (), 1))
    for turn, said in enumerate(texts, 1):
        if str(turn) not in unasked:
            answer = Entry(turn, model, text=said, truncated=str(turn) in cut_off)
            answer = answer._replace(details=_exported_details(details.get(turn), item))
            item.entries.append(unless_blank_or_failed(item, answer))
    return item


def _exported_details(written: object, item: Item) -> str | None:
    """Read an answer's documents and tool calls, which our exports hold as JSON in a text."""
    details = parse(text(written) or "")
    context, messages = (details.fields.get(name, []) for name in ("context", "messages"))
    is_ours = isinstance(context, list) and all(isinstance(each, str) for each in context)
    if is_ours and isinstance(messages, list) and details.fields.keys() & {"context", "messages"}:
        return text(written)
    item.left_out |= {"'details'"} if written else set()
    return None


def unless_blank_or_failed(item: Item, answer: Entry) -> Entry:
    if answer.text is None:
        return item.fail(answer, "failed", _NULL)
    if answer.text.strip() == _FAILED_CALL:
        return item.fail(answer, "failed", _FAILED)
    if not (answer.text.strip() or trace_of(Answer.of("", answer.details)).steps):
        return item.fail(answer, "empty", _BLANK)
    if answer.text.strip() == "ERROR":
        item.notes.append(_LOOKS_FAILED)
    return answer


def with_judge_texts(entry: Entry, row: Row, item: Item, game: str = "") -> Entry:
    """Add the judge's prompt and reply, from the fields whose names start with `game`."""
    prompt = row.get(f"{game}user_prompt") or _user_messages(row, item)
    reply = row.get(f"{game}judgment")
    if isinstance(reply, dict):
        wrapped = Fields(reply)
        reply = wrapped.get("answer")
        item.left_out |= wrapped.unread()
    return entry._replace(prompt=_joined(prompt), reply=_joined(reply))


def _user_messages(row: Row, item: Item) -> list[str | None]:
    """Read `prompt` if it is a list of messages. Any other `prompt` is not the judge's."""
    match listed(row["prompt"]) if "prompt" in row else None:
        case [{"role": _}, *_]:
            asked, replies, system = conversation(row.get("prompt"), item)
            item.left_out |= {"the rest of the judge's 'prompt'"} if system or replies else set()
            return asked
    return []


def _joined(value: object) -> str | None:
    """Return the text, or join a list that has one text for each sample."""
    if isinstance(value, list):
        return BETWEEN_REPLIES.join(filter(None, map(text, value))) or None
    return text(value)


def unless_call_failed(item: Item, entry: Entry) -> Entry:
    """Drop the value of a judgment whose own call, or whose answer's call, had failed."""
    if (entry.reply or "").strip() == _FAILED_CALL:
        return item.fail(entry, "failed", _NO_REPLY)
    if f"\n{_FAILED_CALL}\n" in (entry.prompt or ""):
        return item.fail(entry, "failed", _NO_ANSWER)
    return entry


def with_choice(item: Item, verdict: Entry, choice: Choice, weight: int) -> Entry:
    """Give a verdict the winner that the row states, with a note if the reply names another."""
    said = read_verdict(verdict.reply or "", Context(prompt=verdict.prompt or ""))
    if said and said.choice != choice:
        item.notes.append(_DISPUTED)
    return verdict._replace(choice=choice, weight=weight)
