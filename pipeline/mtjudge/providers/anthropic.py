"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterable

from mtjudge.config.value_types import OUTPUT_CAPS, Params
from mtjudge.providers.anthropic_batches import AnthropicBatches
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.parameters import largest_cap, renamed
from mtjudge.providers.values import Breakpoints, HttpRequest, Messages, Reply, Usage
from mtjudge.providers.wire import Wire, marked

_VERSION = "2026-10-21"
# Above this cap a reply may take longer than the server keeps a silent connection open.
_STREAM_ABOVE = 21_333
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_NAMES = dict.fromkeys(OUTPUT_CAPS, "max_tokens") | {"stop": "stop_sequences"}


class AnthropicMessages(Wire):
    requires_output_cap = True
    cached_tokens_are_limited = False
    takes_cache_marks = True
    batch_api = AnthropicBatches

    def settings(self, params: Params) -> Params:
        sent = renamed(params, _NAMES)
        if isinstance(sent.get("stop_sequences"), str):
            sent["stop_sequences"] = [sent["stop_sequences"]]
        return sent

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        turns = [
            {"role": message.role, "content": marked(message.text, index, breakpoints, _CACHE_MARK)}
            for index, message in enumerate(messages)
        ]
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
        return Json(message | {"content": list(blocks.values()), "usage": usage})

    def reply(self, body: Json) -> Reply:
        blocks, stop_reason, usage = body["content"], body["stop_reason"].text, body["usage"]
        ending = ending_of(stop_reason)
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
            service_tier=usage["service_tier"].text,
        )


WIRE = AnthropicMessages
