"""One row of a log: its messages, id, model, day and other fields."""

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, NamedTuple

from mtjudge.benches import cells
from mtjudge.benches.messages import Message, is_reply, read_messages
from mtjudge.benches.questions import MAX_TURNS, as_json, tags_in
from mtjudge.config.definitions import digest
from mtjudge.config.schema import VERSIONED_NAME, Params, Unit
from mtjudge.display import well_formed
from mtjudge.errors import InputError, some
from mtjudge.tables import Row
from mtjudge.tables.rows import field_name

MESSAGES = ["messages", "conversations", "conversation", "traj", "trajectory", "transcript"]
MESSAGES += ["chat", "dialogue", "input"]
_CONVERSATION_IDS = ("conversation_id", "session_id", "thread_id", "chat_id")
_ROW_IDS = ("id", "uuid", "request_id")
_TIMES = ["timestamp", "@timestamp", "time", "created_at", "created", "started_at", "start_time"]
_TIMES += ["create_time", "datetime", "date", "ts", "tstamp"]
_LONGEST_NAME = 200
_EPOCH = re.compile(r"(\d{9,10})(\d{3}){0,3}(\.\d*)?")
_YEAR_FIRST = re.compile(r"(\d{4})[/.](\d\d)[/.](\d\d)")


class LogRow(NamedTuple):
    id: str | None
    thread: str
    model: str | None
    recorded: tuple[str, ...]
    """It is empty if the row has no reply."""
    day: date | None
    category: str
    tags: tuple[str, ...]
    meta: Params


def read_row(written: Row, unit: Unit, counts: Counter[str]) -> LogRow:
    """Raise if the row cannot be read, and otherwise add to `counts` what the user should know."""
    row, own = _Fields(written), Counter[str]()
    request, response = _Fields(row.get("request")), _decoded(row.get("response"))
    messages = _messages(row, request, response, own)
    replies = [number for number, message in enumerate(messages, 1) if is_reply(message)]
    if len(replies) > MAX_TURNS:
        raise InputError(f"it has more than {MAX_TURNS:,} replies")
    end = replies[-1] if replies else 0
    own["no reply"] += not replies
    own["unfinished"] += bool(replies) and "tool_calls" in set().union(*messages[end:])
    own["blank"] += sum(m == {"role": "assistant", "content": ""} for m in messages)
    shown = messages if replies and unit == "conversation" else messages[:end]
    # A system prompt comes again in every row, and is held once.
    recorded = tuple(sys.intern(well_formed(json.dumps(m, ensure_ascii=False))) for m in shown)
    places = [row, request, _Fields(response), _Fields(row.get("metadata"))]
    conversation_id = _name(places, *_CONVERSATION_IDS)
    id_ = conversation_id or _name([row], *_ROW_IDS)
    # The id beside a response is that of one call, and the next call may go on from it.
    thread = conversation_id or (id_ if response is None else None)
    model = _name(places, "model", "model_name", "model_id")
    if model and VERSIONED_NAME.fullmatch(model):
        model = model.replace("@v", "-v")
    time = next(filter(None, (p.get(name) for p in places for name in _TIMES)), None)
    own["odd time"] += (day := day_of(time)) is None and time is not None
    found = LogRow(
        id_,
        thread or digest(recorded[: opening_of(messages)]),
        model,
        recorded,
        day,
        _name([row], "category") or "general",
        tags_in("tags", row.get("tags")) if _is_text(row.get("tags")) else (),
        _meta(row, request),
    )
    counts.update(own)
    return found


def opening_of(messages: list[Message]) -> int:
    """Count the messages up to the first reply to the user, since every greeting is alike."""
    has_spoken = False
    for number, message in enumerate(messages, 1):
        has_spoken |= message["role"] == "user"
        if has_spoken and is_reply(message):
            return number
    return len(messages)


def day_of(time: object) -> date | None:
    """Return the date in UTC. A time with no zone is in UTC, and 01/02/2026 is not guessed at."""
    text = str(time).strip()
    if epoch := _EPOCH.fullmatch(text):  # It may count seconds, or down to nanoseconds.
        return datetime.fromtimestamp(int(epoch[1]), UTC).date()
    iso = re.sub(r"(?i) ?(utc|gmt|z)$", "Z", _YEAR_FIRST.sub(r"\1-\2-\3", text))
    for parse, spelling in (datetime.fromisoformat, iso), (parsedate_to_datetime, text):
        with suppress(ValueError, OverflowError):
            moment = parse(spelling)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    return None


class _Fields(dict[str, Any]):
    """An object's filled fields, with `conversationId` spelled as `conversation_id`."""

    def __init__(self, value: object) -> None:
        found = _decoded(value)
        pairs = found.items() if isinstance(found, dict) else ()
        super().__init__((_spelled(k), v) for k, v in pairs if not cells.is_empty(v))
        self.written: Mapping[str, Any] = found if isinstance(found, dict) else {}


@lru_cache(maxsize=4096)
def _spelled(name: str) -> str:
    return field_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def _decoded(value: object) -> Any:
    """A cell of a sheet, or a logger, holds a list or an object as text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
        return cells.written_list(value) or value
    return value


def _messages(row: _Fields, request: _Fields, response: Any, marks: Counter[str]) -> list[Message]:
    source = request if request.keys() & MESSAGES else row
    if not (name := _messages_field(source)):
        raise InputError(f"no field holds messages; it has {some([n[:40] for n in row]) or 'none'}")
    entries = _decoded(source[name])
    if name == "input" and isinstance(entries, str):
        entries = [{"role": "user", "content": entries}]
    if not isinstance(entries, list):
        raise InputError(f"'{name}' is not a list of messages")
    messages = read_messages(entries, marks)
    if system := source.get("system") or source.get("system_prompt") or source.get("instructions"):
        opening = read_messages([{"role": "system", "content": system}], marks)
        messages = messages if messages[:1] == opening else opening + messages
    try:
        answered = read_messages(_response(response, row.get("response")), marks)
    except InputError as problem:
        raise InputError(f"in the response, {problem}") from None
    # Some logs repeat the last reply in a field of its own.
    return messages if messages[-len(answered) :] == answered else messages + answered


def _messages_field(source: _Fields) -> str | None:
    return next((name for name in MESSAGES if name in source), None)


def _response(response: Any, as_written: object) -> list[Any]:
    match response:
        case {"choices": [{"message": dict(message)}, *_]}:
            return [{"role": "assistant"} | message]
        case {"output": list(items)}:
            return items
        case {"message": dict(message)} | ({"content": _} | {"role": _} as message):
            return [{"role": "assistant", **message}]
        case None | {"error": dict() | str()}:
            return []
    if isinstance(as_written, str):  # The reply itself may be JSON.
        return [{"role": "assistant", "content": as_written}]
    raise InputError("there is no message")


def _name(places: list[_Fields], *names: str) -> str | None:
    for name, value in ((name, p[name]) for p in places for name in names if name in p):
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        text = "" if isinstance(value, dict | list) else str(whole).strip()
        if not text or not text.isprintable() or len(text) > _LONGEST_NAME:
            raise InputError(f"'{name}' is not one short line of text")
        return text
    return None


def _is_text(value: object) -> bool:
    return all(isinstance(each, str) for each in (value if isinstance(value, list) else [value]))


def _meta(row: _Fields, request: _Fields) -> Params:
    ours = {"id", "category", "system", "system_prompt", "request", "response"}
    ours |= {_messages_field(row) or ""}
    kept = row.keys() - ours
    others = {name: value for name, value in row.written.items() if _spelled(name) in kept}
    others = {name: request[name] for name in ("metadata", "user") if name in request} | others
    return {field_name(name): as_json(value) for name, value in others.items()}
