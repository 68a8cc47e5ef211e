"""Gemini's generateContent."""

from collections.abc import Iterable

from pydantic.alias_generators import to_camel

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.lenient import Json, total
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

ACCOUNT_DISABLED = "PUP_LIMITED_DISABLED"

# The newest models refuse a larger cap unless the reply is streamed.
_STREAM_ABOVE = 32_768
_NAMES = {
    "max_tokens": "maxOutputTokens",
    "max_completion_tokens": "maxOutputTokens",
    "stop": "stopSequences",
}
_TOP_LEVEL = ("safetySettings", "tools", "toolConfig", "cachedContent", "store", "serviceTier")
_ENDINGS: dict[str | None, Ending] = {
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "cut_off"),
    **dict.fromkeys(("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "SPII"), "blocked"),
    **dict.fromkeys(("PROHIBITED_CONTENT", "ESCALATION", "MODEL_ARMOR"), "blocked"),
    **dict.fromkeys(("MALFORMED_RESPONSE", "OTHER", "FINISH_REASON_UNSPECIFIED"), "failed"),
    ACCOUNT_DISABLED: "failed",
}


def write(endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None) -> HttpRequest:
    config = {to_camel(name): value for name, value in renamed(params, _NAMES).items()}
    body: dict[str, object] = {name: config.pop(name) for name in _TOP_LEVEL if name in config}
    if isinstance(nested := config.pop("generationConfig", None), dict):
        config |= {to_camel(name): value for name, value in nested.items()}
    if isinstance(config.get("stopSequences"), str):
        config["stopSequences"] = [config["stopSequences"]]
    body["generationConfig"] = config
    body["contents"] = [
        {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
        for role, text in messages
        if role != "system"
    ]
    if messages[0][0] == "system":
        body["systemInstruction"] = {"parts": [{"text": messages[0][1]}]}
    model = endpoint.model if "/" in endpoint.model else f"models/{endpoint.model}"
    streams = (Json(config)["maxOutputTokens"].count or 0) > _STREAM_ABOVE
    method = "streamGenerateContent" if streams else "generateContent"
    url = url_under(endpoint.base_url, f"/v1/{model}:{method}")
    headers = {"x-goog-api-key": endpoint.key} if endpoint.key else {}
    return HttpRequest(url.update_query(alt="sse") if streams else url, headers, body, streams)


def assemble(events: Iterable[Json]) -> Json:
    """The response that a stream spells out. One that breaks off has only its usage."""
    response: dict[str, object] = {}
    parts: list[object] = []
    finish_reason = None
    for event in events:
        response |= event.fields
        candidate = event["candidates"][0]
        parts += [part.value for part in candidate["content"]["parts"]]
        finish_reason = candidate["finishReason"].text or finish_reason
    candidates = [{"content": {"parts": parts}, "finishReason": finish_reason}]
    return Json(response | {"candidates": candidates if finish_reason else []})


def read(endpoint: Endpoint, body: Json) -> Reply:
    candidate, usage = body["candidates"][0], body["usageMetadata"]
    parts, finish_reason = candidate["content"]["parts"], candidate["finishReason"].text
    block_reason = body["promptFeedback"]["blockReason"].text
    ending = _ENDINGS.get(finish_reason, "complete" if candidate else "failed")
    if block_reason or (finish_reason or "").startswith("IMAGE_"):
        ending = "blocked"
    prompt, thoughts = usage["promptTokenCount"].count, usage["thoughtsTokenCount"].count
    return Reply(
        "".join(part["text"].text or "" for part in parts if not part["thought"]),
        ending,
        reasoning="".join(part["text"].text or "" for part in parts if part["thought"]) or None,
        finish_reason=block_reason or finish_reason,
        served_model=body["modelVersion"].text,
        usage=Usage(
            prompt,
            # Gemini leaves out a count that is zero, and counts thoughts beside the answer.
            total(usage["candidatesTokenCount"].count, thoughts, 0 if prompt else None),
            cached_tokens=usage["cachedContentTokenCount"].count or 0,
            reasoning_tokens=thoughts or 0,
        ),
    )
