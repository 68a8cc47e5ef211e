"""Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Iterable

from pydantic import JsonValue

from mtjudge.config.value_types import OUTPUT_CAPS, Params
from mtjudge.providers.anthropic_batches import AnthropicBatches
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.loose_json import Json, parse, total
from mtjudge.providers.parameters import largest_cap, renamed
from mtjudge.providers.turns import arguments_of, function_in, grouped, replayable, tool_calls
from mtjudge.providers.values import (
    Breakpoints,
    HttpRequest,
    Message,
    Messages,
    NativeTurn,
    Reply,
    ToolCall,
    Usage,
    blocks_of,
)
from mtjudge.providers.wire import Wire, marked

_VERSION = "2026-10-21"
# Above this cap a reply may take longer than the server keeps a silent connection open.
_STREAM_ABOVE = 21_333
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_NAMES = dict.fromkeys(OUTPUT_CAPS, "max_tokens") | {"stop": "stop_sequences"}
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class AnthropicMessages(Wire):
    requires_output_cap = True
    cached_tokens_are_limited = False
    takes_cache_marks = True
    batch_api = AnthropicBatches
    vendor = "anthropic"
    has_schema = True

    def settings(self, params: Params) -> Params:
        sent = renamed(params, _NAMES)
        if isinstance(sent.get("stop_sequences"), str):
            sent["stop_sequences"] = [sent["stop_sequences"]]
        if isinstance(tools := sent.get("tools"), list):
            sent["tools"] = [_tool(tool) for tool in tools]
        if choice := _tool_choice(sent.get("tool_choice"), sent.pop("parallel_tool_calls", True)):
            sent["tool_choice"] = choice
        match sent.get("response_format"), sent.get("output_config", {}):
            case {"json_schema": {"schema": schema}}, dict(config):
                del sent["response_format"]
                form: JsonValue = {"type": "json_schema", "schema": schema}
                sent["output_config"] = {"format": form, **config}
        return sent

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        turns = [_turn(group, breakpoints) for group in grouped(messages)]
        body: dict[str, object] = {
            "model": self.endpoint.model,
            "messages": [turn for turn in turns if turn["role"] != "system"],
            **(sent := self.settings(params)),
        }
        if messages[0].role == "system":
            body["system"] = turns[0]["content"]
        headers = {"anthropic-version": _VERSION}
        if self.endpoint.key:
            headers["x-api-key"] = self.endpoint.key
        if streams := largest_cap(sent) > _STREAM_ABOVE:
            body["stream"] = True
        return HttpRequest(self.url("/v1/messages"), headers, body, streams)

    def assemble(self, events: Iterable[Json]) -> Json:
        message: dict[str, object] = {}
        usage: dict[str, object] = {}
        blocks: defaultdict[int | None, dict[str, object]] = defaultdict(dict)
        pieces: defaultdict[tuple[int | None, str], list[object]] = defaultdict(list)
        for event in events:
            delta, index = event["delta"], event["index"].count
            message |= event["message"].fields
            usage |= event["message"]["usage"].fields | event["usage"].fields
            match event["type"].text:
                case "content_block_start":
                    blocks[index] |= event["content_block"].fields
                case "content_block_delta":
                    kind = (delta["type"].text or "").removesuffix("_delta")
                    blocks[index].setdefault("type", kind)
                    for name in delta.fields.keys() - {"type"}:
                        pieces[index, name].append(delta[name].value)
                case "message_delta":
                    message |= delta.fields
                case "error":
                    message["error"] = event["error"].value
        for (index, name), values in pieces.items():
            texts = [value for value in values if isinstance(value, str)]
            blocks[index][name] = "".join(texts) if texts == values else values
        for block in blocks.values():
            # Arguments that were cut off stay as text, under `partial_json`.
            written = block.get("partial_json")
            if isinstance(written, str) and (arguments := parse(written or "{}")).is_object:
                del block["partial_json"]
                block["input"] = arguments.value
        return Json(message | {"content": list(blocks.values()), "usage": usage})

    def reply(self, body: Json) -> Reply:
        blocks, stop_reason, usage = body["content"], body["stop_reason"].text, body["usage"]
        uses = [block for block in blocks if block["type"].text == "tool_use"]
        asked = ((use["id"], use["name"], use["partial_json"] or use["input"]) for use in uses)
        calls = tool_calls(body["id"], asked)
        ending = ending_of(stop_reason, calls_tools=bool(calls))
        if ending in ("complete", "unknown") and not isinstance(blocks.value, list):
            ending = "failed"
        cached = usage["cache_read_input_tokens"].count
        written = usage["cache_creation_input_tokens"].count
        for_an_hour = usage["cache_creation"]["ephemeral_1h_input_tokens"].count
        return Reply(
            "".join(block["text"].text or "" for block in blocks if block["type"].text == "text"),
            ending,
            reasoning="".join(block["thinking"].text or "" for block in blocks) or None,
            finish_reason=stop_reason,
            served_model=body["model"].text,
            usage=Usage(
                # Anthropic's own input count leaves out what was read from or written to the cache.
                total(usage["input_tokens"].count, cached, written),
                usage["output_tokens"].count,
                cached_tokens=cached or 0,
                cache_write_tokens=written or 0,
                cache_write_1h_tokens=for_an_hour or 0,
                reasoning_tokens=usage["output_tokens_details"]["thinking_tokens"].count or 0,
            ),
            service_tier="fast" if usage["speed"].text == "fast" else usage["service_tier"].text,
            block_category=body["stop_details"]["category"].text,
            tool_calls=calls,
            native=NativeTurn(
                "anthropic", replayable(each for each in blocks if not _is_blank(each))
            )
            if calls
            else None,
        )


def _tool(tool: JsonValue) -> JsonValue:
    if (function := function_in(tool)) is None:
        return tool
    stated: Params = {name: value for name, value in function.items() if value is not None}
    return {"input_schema": {"type": "object"}, **renamed(stated, {"parameters": "input_schema"})}


def _tool_choice(choice: JsonValue, in_parallel: JsonValue) -> JsonValue:
    if function := function_in(choice):
        choice = {"type": "tool", "name": function.get("name")}
    elif isinstance(choice, str):
        choice = {"type": _TOOL_CHOICES.get(choice, choice)}
    if in_parallel or choice == {"type": "none"} or not isinstance(choice, dict | None):
        return choice
    return {"type": "auto", "disable_parallel_tool_use": True, **(choice or {})}


def _turn(group: list[tuple[int, Message]], breakpoints: Breakpoints | None) -> dict[str, object]:
    index, message = group[0]
    if message.role == "tool":
        ends = {at for at, _ in breakpoints or ()}
        results = [
            {"type": "tool_result", "tool_use_id": _id(each.tool_calls[0]), "content": each.text}
            | (_CACHE_MARK if at in ends else {})
            for at, each in group
        ]
        return {"role": "user", "content": results}
    content = marked(message.text, index, breakpoints, _CACHE_MARK)
    # Images follow the text, so that a marked prefix is the same whatever they show.
    more: list[object] = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": i.media_type, "data": i.base64},
        }
        for i in message.images
    ]
    more += [
        {"type": "tool_use", "id": _id(call), "name": call.name, "input": arguments_of(call)}
        for call in message.tool_calls
    ]
    content = message.native_in("anthropic") or (blocks_of(content) + more if more else content)
    return {"role": message.role, "content": content}


def _id(call: ToolCall) -> str:
    """Another protocol's id may hold characters that this one refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.id)


def _is_blank(block: Json) -> bool:
    """A reply may hold a blank text block, which a request may not."""
    return block["type"].text == "text" and not (block["text"].text or "").strip()


WIRE = AnthropicMessages
