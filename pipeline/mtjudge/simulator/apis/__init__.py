"""Each protocol from the server's side: a module with `read`, `write` and `events`."""

import json
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType

from mtjudge.simulator.protocols import Bill, Body, Prompt, RefusalError, Turn

_NOT_PARAMS = ("model", "messages", "input", "system", "prompt_cache_options")


def read_prompt(api: str, body: Body, headers: dict[str, str], **in_url: str) -> Prompt:
    """Read a request, or refuse it as its vendor would. Gemini's URL has `model` and `verb`."""
    turns, asked = _module(api).read(body, headers)
    usual = {
        "model": in_url.get("model") or body["model"],
        "messages": tuple((turn.role, turn.text) for turn in turns),
        "params": {name: value for name, value in body.items() if name not in _NOT_PARAMS},
        "streams": bool(body.get("stream")) or in_url.get("verb", "").startswith("stream"),
        "tool_results": tuple(_results(turns)),
    }
    return Prompt(api, headers=headers, body=body, turns=tuple(turns), **usual | asked)


def write_completion(bill: Bill) -> Body:
    body: Body = _module(bill.prompt.api).write(bill)
    return body


def write_events(bill: Bill) -> Iterator[bytes]:
    """Yield the reply as server-sent events."""
    for event in _module(bill.prompt.api).events(write_completion(bill)):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n".encode()
    if bill.prompt.api == "openai":
        yield b"data: [DONE]\n\n"


def _module(api: str) -> ModuleType:
    return import_module(f"{__name__}.{api}")


def _results(turns: list[Turn]) -> Iterator[tuple[str, str]]:
    """Yield each tool's name and result. Every call must be answered, once and straight away."""
    awaited: dict[str | None, str] = {}
    for turn in turns:
        if turn.role == "tool":
            if turn.answers not in awaited:
                raise RefusalError(400, f"The result for '{turn.answers}' answers no tool call.")
            yield awaited.pop(turn.answers), turn.text
        elif awaited:
            break
        awaited.update(turn.calls)
    if awaited:
        raise RefusalError(400, f"The tool call '{next(iter(awaited))}' has no result after it.")
