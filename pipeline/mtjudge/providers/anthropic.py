"""Anthropic's Messages."""

from collections.abc import Iterable

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.caching import marked
from mtjudge.providers.lenient import Json, total
from mtjudge.providers.parameters import cap_of
from mtjudge.providers.values import (
    Cuts,
    Ending,
    HttpRequest,
    Messages,
    Reply,
    Usage,
    renamed,
    url_under,
)

_VERSION = "2026-10-21"
# Above this cap a reply may take longer than the server keeps a silent connection open.
_STREAM_ABOVE = 21_333
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_NAMES = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
_ENDINGS: dict[str | None, Ending] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
    "refusal": "blocked",
    "schema_enforcement_failed": "failed",
}


def write(endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None) -> HttpRequest:
    said = [(r, marked(text, n, cuts or (), _CACHE_MARK)) for n, (r, text) in enumerate(messages)]
    body: dict[str, object] = {
        "model": endpoint.model,
        "messages": [{"role": r, "content": text} for r, text in said if r != "system"],
        **renamed(params, _NAMES),
    }
    if messages[0][0] == "system":
        body["system"] = said[0][1]
    if isinstance(body.get("stop_sequences"), str):
        body["stop_sequences"] = [body["stop_sequences"]]
    headers = {"anthropic-version": _VERSION} | (
        {"x-api-key": endpoint.key} if endpoint.key else {}
    )
    if streams := cap_of(params) > _STREAM_ABOVE:
        body["stream"] = True
    return HttpRequest(url_under(endpoint.base_url, "/v1/messages"), headers, body, streams)


def assemble(events: Iterable[Json]) -> Json:
    """The message that a stream spells out. One that breaks off has its usage, but no content."""
    message: dict[str, object] = {}
    usage: dict[str, object] = {}
    blocks = []
    for event in events:
        delta = event["delta"]
        message |= event["message"].fields | {"content": message.get("content")}
        usage |= event["message"]["usage"].fields | event["usage"].fields
        match event["type"].text:
            case "content_block_delta":
                blocks.append(
                    delta.fields | {"type": (delta["type"].text or "").removesuffix("_delta")}
                )
            case "message_delta":
                message |= delta.fields | {"content": blocks}
            case "error":
                message["error"] = event["error"].value
    return Json(message | {"usage": usage})


def read(endpoint: Endpoint, body: Json) -> Reply:
    blocks, stop_reason, usage = body["content"], body["stop_reason"].text, body["usage"]
    usual: Ending = "complete" if isinstance(blocks.value, list) else "failed"
    cached = usage["cache_read_input_tokens"].count
    written = usage["cache_creation_input_tokens"].count
    return Reply(
        "".join(block["text"].text or "" for block in blocks if block["type"].text == "text"),
        _ENDINGS.get(stop_reason, usual),
        reasoning="".join(block["thinking"].text or "" for block in blocks) or None,
        finish_reason=stop_reason,
        served_model=body["model"].text,
        usage=Usage(
            # Anthropic's own input count leaves out what was read from or written to the cache.
            total(usage["input_tokens"].count, cached, written),
            usage["output_tokens"].count,
            cached_tokens=cached or 0,
            cache_write_tokens=written or 0,
            cache_write_1h_tokens=usage["cache_creation"]["ephemeral_1h_input_tokens"].count or 0,
            reasoning_tokens=usage["output_tokens_details"]["thinking_tokens"].count or 0,
        ),
        service_tier=usage["service_tier"].text,
    )
