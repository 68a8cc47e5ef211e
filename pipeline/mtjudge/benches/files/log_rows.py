"""One row of a log: its messages, id, model, day and other fields."""

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, NamedTuple

from mtjudge.benches.files import cells
from mtjudge.benches.files.messages import Message, is_reply, mark_images, read_messages
from mtjudge.benches.files.questions import MAX_TURNS, as_json, tags_in
from mtjudge.config.definitions import digest
from mtjudge.config.schema import VERSIONED_NAME
from mtjudge.config.value_types import Params, Unit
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
_RESPONSES = ("response", "output", "completion", "choices")
_COMPACT = re.compile(r"^(20\d{6})(\d{4}|\d{6})$")
# 2026030112 is more likely an hour of a day than a second in 2034.
_EPOCH = re.compile(r"(?!20[12]\d[01]\d[0-3])([12]\d{9})((?:\d{3}){0,3})(?:\.(\d*))?")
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
    first_turn: int | None = None
    """Only a call whose response is graded alone has this. The turns before it are context."""


def read_row(written: Row, unit: Unit, counts: Counter[str]) -> LogRow:
    """Raise if the row cannot be read, and otherwise add to `counts` what the user should know."""
    row, own = _Fields(written), Counter[str]()
    request = _Fields(row.get("request"))
    messages = _history(row, request, own)
    field, answered = _answered(row, messages, own)
    # Some logs repeat the last reply in a field of its own.
    messages += [] if messages[-len(answered) :] == answered else answered
    replies = [number for number, message in enumerate(messages, 1) if is_reply(message)]
    if len(replies) > MAX_TURNS:
        raise InputError(f"it has more than {MAX_TURNS:,} replies")
    is_alone, own_replies = bool(field) and unit == "turn", sum(map(is_reply, answered))
    end = replies[-1] if replies and (own_replies or not is_alone) else 0
    own["unfinished"] += bool(end) and "tool_calls" in set().union(*messages[end:])
    own["blank"] += sum(m == {"role": "assistant", "content": ""} for m in messages)
    own["history"] += is_alone and 0 < own_replies < len(replies)
    shown = messages if end and unit == "conversation" else messages[:end]
    # A system prompt comes again in every row, and is held once.
    recorded = tuple(sys.intern(well_formed(json.dumps(m, ensure_ascii=False))) for m in shown)
    body = _body(row.get(field))
    response = _Fields(None if isinstance(body, str) else body)
    places = [row, request, response, _Fields(row.get("metadata"))]
    conversation_id, time = _name(places, *_CONVERSATION_IDS), _time(places)
    id_ = conversation_id or _name([row], *_ROW_IDS)
    if is_alone:
        thread = id_ or digest([recorded, str(time)])
    else:
        # The id beside a response is that of one call, and the next call may go on from it.
        thread = (conversation_id if field else id_) or digest(recorded[: opening_of(messages)])
    model = _name(places, "model", "model_name", "model_id")
    if model and VERSIONED_NAME.fullmatch(model):
        model = model.replace("@v", "-v")
    own["odd time"] += not time and any(place.keys() & _TIMES for place in places)
    found = LogRow(
        # A conversation has many calls, so its id is not that of any one of them.
        f"{id_}~{digest([model, recorded])[:16]}" if is_alone and conversation_id else id_,
        thread,
        model,
        recorded,
        time.date() if time else None,
        _name([row], "category") or "general",
        tags_in("tags", row.get("tags")) if _is_text(row.get("tags")) else (),
        _meta(row, request, field),
        len(replies) - own_replies + 1 if is_alone else None,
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


def time_in(meta: Params) -> datetime | None:
    """Return the time among the fields that were kept of a row."""
    return _time([_Fields(meta), _Fields(meta.get("metadata"))])


def _time(places: Sequence[Mapping[str, Any]]) -> datetime | None:
    """Take the first that can be read, since a field called `time` may hold a latency."""
    times = (moment_of(place[name]) for place in places for name in _TIMES if name in place)
    return next(filter(None, times), None)


def moment_of(time: object) -> datetime | None:
    """Return it in UTC. A time with no zone is in UTC, and 01/02/2026 is not guessed at."""
    text = str(time).strip()
    if epoch := _EPOCH.fullmatch(text):  # It may count seconds, or down to nanoseconds.
        return datetime.fromtimestamp(float(f"{epoch[1]}.{epoch[2]}{epoch[3] or 0}"[:17]), UTC)
    iso = _COMPACT.sub(r"\1T\2", _YEAR_FIRST.sub(r"\1-\2-\3", text))
    iso = re.sub(r"(?i) ?(utc|gmt|z)$", "Z", iso)
    for parse, spelling in (datetime.fromisoformat, iso), (parsedate_to_datetime, text):
        with suppress(ValueError, OverflowError):
            moment = parse(spelling)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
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


def _history(row: _Fields, request: _Fields, marks: Counter[str]) -> list[Message]:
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
    if any("from" in entry or "<image>" in str(entry.get("content")) for entry in entries):
        mark_images(messages, source.get("images") or source.get("image"), marks)
    return messages


def _messages_field(source: _Fields) -> str | None:
    return next((name for name in MESSAGES if name in source), None)


def _answered(
    row: _Fields, history: list[Message], marks: Counter[str]
) -> tuple[str, list[Message]]:
    """Return the field that holds a call's response, and its messages. Other rows have neither."""
    is_waiting = not any(map(is_reply, history[-1:]))
    for name in (name for name in _RESPONSES if name in row):
        value = _decoded(row[name]) if name == "choices" else row[name]
        try:
            entries = _response({name: value} if name == "choices" else _body(value))
            return name, read_messages(entries, marks)
        except InputError as problem:
            # Beside a finished conversation, the other names may mean anything.
            if is_waiting or name == "response":
                raise InputError(f"in the {name}, {problem}") from None
    has_failed = is_waiting and {"request", *_RESPONSES} & {*map(_spelled, row.written)}
    return "response" if has_failed else "", []


def _body(response: object) -> Any:
    """Text is the reply itself, even if it is JSON, unless it has the marks of a provider."""
    match decoded := _decoded(response):
        case (
            {"choices": [{"message": {"role": _} | {"content": _} | {"tool_calls": _}}, *_]}
            | {"object": "chat.completion" | "text_completion" | "response"}
            | {"role": "assistant"}
            | {"message": {"role": "assistant"}}
            | {"content": list(), "stop_reason": _}
            | {"error": {"type": _, "message": _}}
        ):
            return decoded
        case {"output": list(items)} | list(items) if any(
            isinstance(item, dict) and (item.get("role") == "assistant" or "call_id" in item)
            for item in items
        ):
            return decoded
    return response


def _response(body: object) -> list[Any]:
    match body:
        case str(text) | {"choices": [{"text": str(text), "finish_reason": _}, *_]}:
            return [{"role": "assistant", "content": text}]
        case {"choices": [{"message": dict(message)}, *_]}:
            return [{"role": "assistant"} | message]
        case {"output": list(items)} | list(items):
            return items
        case {"message": dict(message)} | (dict({"content": _} | {"role": _}) as message):
            return [{"role": "assistant", **message}]
        case {"error": dict() | str()}:
            return []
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


def _meta(row: _Fields, request: _Fields, response: str) -> Params:
    ours = {"id", "category", "system", "system_prompt", "request", "response"}
    ours |= {_messages_field(row) or "", response}
    kept = row.keys() - ours
    others = {name: value for name, value in row.written.items() if _spelled(name) in kept}
    others = {name: request[name] for name in ("metadata", "user") if name in request} | others
    return {field_name(name): as_json(value) for name, value in others.items()}
