"""The messages of a recorded conversation, from OpenAI's, Anthropic's or ShareGPT's form.

All come out in OpenAI's form with text for content. A model's hidden reasoning is left out, and
anything else that is not text leaves a mark such as `[image]`.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mtjudge.benches.files import cells
from mtjudge.errors import InputError

Message = dict[str, Any]

_ROLES = cells.ROLES | {"chatgpt": "assistant", "function_call": "call", "tool_call": "call"}
_ROLES |= dict.fromkeys(["tool", "function", "observation", "function_response"], "tool")
_TEXTS = ("text", "input_text", "output_text", "refusal")
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_CALLS = ("tool_use", "function_call")
_RESULTS = ("tool_result", "function_call_output")
_MEDIA = ("image", "image_url", "input_image", "input_file", "computer_screenshot")
_SAYS_SOMETHING = {"content", "value", "text", "refusal", "tool_calls", "function_call", "audio"}


class Turn(NamedTuple):
    """A reply, and all that came since the reply before it."""

    before: list[Message]
    steps: list[Message]
    """These are the tool calls and results that led straight to the reply."""
    reply: str


def is_reply(message: Message) -> bool:
    """Text that comes with a tool call is a step on the way to a reply."""
    is_said = message["role"] == "assistant" and not is_step(message)
    return is_said and bool(message["content"].strip())


def turns_of(messages: Iterable[Message]) -> tuple[list[Turn], list[Message]]:
    """Return the turns, and the messages that follow the last reply."""
    turns, before, steps = [], list[Message](), list[Message]()
    for message in messages:
        if is_reply(message):
            turns.append(Turn(before, steps, message["content"]))
            before, steps = [], []
        elif is_step(message):
            steps.append(message)
        else:
            before, steps = [*before, *steps, message], []
    return turns, before + steps


def is_step(message: Message) -> bool:
    return message["role"] == "tool" or "tool_calls" in message


def read_messages(entries: Sequence[object], marks: Counter[str]) -> list[Message]:
    """Return the messages in their order, and count in `marks` what was not text."""
    found: list[Message] = []
    for number, entry in enumerate(entries, 1):
        try:
            found += _read(entry, marks)
        except InputError as problem:
            raise InputError(f"message {number} {problem}") from None
    return found


def mark_images(messages: list[Message], images: object, marks: Counter[str]) -> None:
    """ShareGPT lists a row's images beside its messages, where `<image>` may stand for each."""
    left, asked = len(_listed(images)), [each for each in messages if each["role"] == "user"]
    marks["image"] += left if asked else 0
    for message in asked:
        here = min(left, message["content"].count("<image>"))
        message["content"] = message["content"].replace("<image>", "[image]", here)
        left -= here
    if asked:
        asked[0]["content"] += "\n[image]" * left


def _read(entry: object, marks: Counter[str]) -> Iterator[Message]:
    if not isinstance(entry, dict):
        raise InputError("is not an object with a role and a content")
    written, kind = entry.get("role") or entry.get("from"), _kind(entry)
    if not written and kind.endswith((*_CALLS, *_RESULTS, *_REASONING)):
        # OpenAI's Responses API lists these between the messages.
        yield from _split("assistant", [entry], marks)
        return
    if not written and kind.endswith(("_call", "_call_output", "_list_tools")):
        yield from _built_in_tool(kind, entry, marks)
        return
    if not (role := _ROLES.get(str(written).strip().lower())):
        raise InputError(
            f"has the unknown role {str(written)[:30]!r}" if written else "has no role"
        )
    if not entry.keys() & _SAYS_SOMETHING:
        raise InputError("has no 'content'")
    content = _first(entry, "content", "value", "text", "refusal")
    if role == "tool":
        yield _result(entry, content, marks)
    elif role == "call":
        yield {"role": "assistant", "content": "", "tool_calls": _calls_in(content)}
    else:
        parts = _listed(content) + [{"type": "audio"}] * bool(entry.get("audio"))
        parts += [{"type": "image"} for _ in _listed(_first(entry, "images", "image"))]
        calls = _listed(_first(entry, "tool_calls", "function_call"))
        parts += [_call_fields(call) | {"type": "tool_use"} for call in calls]
        yield from list(_split(role, parts, marks)) or [{"role": role, "content": ""}]


def _built_in_tool(kind: str, item: Mapping[str, Any], marks: Counter[str]) -> Iterator[Message]:
    """An item such as `web_search_call` holds a call, and at times its result too."""
    if kind.endswith("_call"):
        name = item.get("name") or kind.removesuffix("_call")
        arguments = _first(item, "arguments", "input", "action", "queries", "code")
        call = _call({**item, "name": name, "arguments": arguments})
        yield {"role": "assistant", "content": "", "tool_calls": [call]}
    result = _first(item, "output", "outputs", "results", "error")
    if kind == "image_generation_call" and item.get("result"):
        result = {"type": "image"}
    if result is not None:
        yield _result(item, result, marks)


def _split(role: str, parts: list[Any], marks: Counter[str]) -> Iterator[Message]:
    """Anthropic puts a tool's result among a message's parts, and OpenAI makes it a message."""
    texts, calls = list[str](), list[Message]()
    # Anthropic cuts a sentence into parts where a citation starts and ends.
    between = (
        ""
        if any(isinstance(p, dict) and p.get("citations") and "text" in p for p in parts)
        else "\n"
    )

    def said() -> Iterator[Message]:
        if texts or calls:
            more = {"tool_calls": [*calls]} if calls else {}
            yield {"role": role, "content": between.join(texts), **more}
        texts.clear()
        calls.clear()

    for part in parts:
        if (kind := _kind(part)).endswith(_CALLS):
            calls.append(_call(part))
        elif kind.endswith(_RESULTS):
            yield from said()
            yield _result(part, _first(part, "content", "output"), marks)
        elif kind not in _REASONING:
            texts.append(_text(part, marks))
    yield from said()


def _text(part: object, marks: Counter[str]) -> str:
    if not isinstance(part, dict):
        return _as_text(part)
    if (kind := _kind(part)) in _TEXTS or (not kind and "text" in part):
        return _as_text(_first(part, "text", "refusal"))
    if not kind:
        return _as_text(part)
    name = next((name for name in ("image", "audio", "video") if name in kind), "attachment")
    marks[name] += 1
    return f"[{name}]"


def _result(source: Mapping[str, Any], content: object, marks: Counter[str]) -> Message:
    # A tool may return a list of its own, whose entries have a 'type' that means nothing to us.
    parts = _listed(content)
    is_parts = any(_kind(part) in (*_TEXTS, *_MEDIA) or _is_document(part) for part in parts)
    text = "\n".join(_text(part, marks) for part in parts) if is_parts else _as_text(content)
    id_ = _first(source, "tool_call_id", "tool_use_id", "call_id")
    about = {"tool_call_id": id_, "name": source.get("name")}
    text = f"Error: {text}" if source.get("is_error") is True else text
    return {"role": "tool", "content": text} | {k: _as_text(v) for k, v in about.items() if v}


def _is_document(part: Any) -> bool:
    return _kind(part) == "document" and bool(_kind(part.get("source")))


def _calls_in(content: object) -> list[Message]:
    """ShareGPT writes one call, or a list of them, as JSON within the text."""
    try:
        calls = json.loads(content) if isinstance(content, str) else content
    except (ValueError, RecursionError):
        raise InputError("has a tool call that is not JSON") from None
    return [_call(_call_fields(call)) for call in _listed(calls)]


def _call_fields(call: object) -> dict[str, Any]:
    if not isinstance(call, dict):
        raise InputError("has a tool call that is not an object")
    function = _first(call, "function", "custom")
    return {**(function if isinstance(function, dict) else call), "id": call.get("id")}


def _call(part: Mapping[str, Any]) -> Message:
    if not part.get("name"):
        raise InputError("has a tool call with no name")
    arguments = _as_text(_first(part, "arguments", "input", "args"))
    id_ = _first(part, "call_id", "id")
    function = {"name": _as_text(part["name"]), "arguments": arguments}
    return {**({"id": _as_text(id_)} if id_ else {}), "type": "function", "function": function}


def _kind(part: object) -> str:
    kind = part.get("type") if isinstance(part, dict) else None
    return kind if isinstance(kind, str) else ""


def _first(source: Mapping[str, Any], *names: str) -> Any:
    return next((source[name] for name in names if source.get(name) not in (None, "")), None)


def _listed(value: object) -> list[Any]:
    return [*value] if isinstance(value, list) else [] if value is None else [value]


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
