"""Tool calls and log-probabilities, as every protocol reads them and sends them back."""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, cast

from pydantic import JsonValue

from mtjudge.config.definitions import digest
from mtjudge.display import well_formed
from mtjudge.providers.loose_json import Json, parse
from mtjudge.providers.values import Message, Messages, Token, ToolCall


def tool_calls(reply_id: Json, found: Iterable[tuple[Json, Json, Json]]) -> tuple[ToolCall, ...]:
    """Read each call's id, name and arguments, which may be JSON text or the object itself."""
    calls: list[ToolCall] = []
    for id_, name, arguments in found:
        text = arguments.text or well_formed(json.dumps(arguments.value or {}, ensure_ascii=False))
        # Gemini and some local servers give no id, and a result must name its call by one.
        made_up = f"call_{digest([reply_id.text, len(calls), name.text, text])[:24]}"
        calls.append(ToolCall(id_.text or made_up, name.text or "", text))
    return tuple(calls)


def replayable(blocks: Iterable[Json]) -> JsonValue:
    """Return a turn's blocks without their null fields, which a request may not always hold."""
    return cast(JsonValue, [block.fields for block in blocks])


def arguments_of(call: ToolCall) -> object:
    """Return the arguments as an object. Broken ones are kept, as the text of its one field."""
    arguments = parse(call.arguments)
    return arguments.value if arguments.is_object else {"arguments": call.arguments}


def function_in(tool: object) -> dict[str, JsonValue] | None:
    """Return the function that a tool or a `tool_choice` names, if it is in Chat's form."""
    match tool:
        case {"function": dict(function)}:
            return function
    return None


def fields_of(written: object) -> dict[str, Any]:
    """Return what is said of a tool or a call, whether it stands under `function` or not."""
    outer = written if isinstance(written, dict) else {}
    if (inner := function_in(outer)) is None:
        return outer
    return {key: value for key, value in outer.items() if key != "function"} | inner


def grouped(messages: Messages) -> Iterator[list[tuple[int, Message]]]:
    """Yield each turn's messages with their indexes. The results of parallel calls are one turn."""
    for are_results, run in groupby(enumerate(messages), lambda each: each[1].role == "tool"):
        group = list(run)
        yield from [group] if are_results else ([each] for each in group)


def token(chosen: Json, others: Json) -> Token:
    """Read one token and its rivals. Of two that are spelled alike, the likelier stands."""
    rated = [
        (float(value), text)
        for each in (chosen, *others)
        if isinstance(value := each["logprob"].value, int | float) and -math.inf < value < 1
        if (text := each["token"].text) is not None
    ]
    return Token(chosen["token"].text or "", {text: value for value, text in sorted(rated)})
