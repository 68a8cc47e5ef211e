"""Gemini's generateContent."""

from collections.abc import Iterable

from pydantic.alias_generators import to_camel

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.parameters import largest_cap
from mtjudge.providers.values import Cuts, HttpRequest, Messages, Reply, Usage, renamed, url_under

# The newest models refuse a larger cap unless the reply is streamed.
_STREAM_ABOVE = 32_768
_NAMES = {
    "max_tokens": "maxOutputTokens",
    "max_completion_tokens": "maxOutputTokens",
    "stop": "stopSequences",
}
_TOP_LEVEL = ("safetySettings", "tools", "toolConfig", "cachedContent", "store", "serviceTier")


def settings(endpoint: Endpoint, params: Params) -> Params:
    config = {to_camel(name): value for name, value in renamed(params, _NAMES).items()}
    top = {name: config.pop(name) for name in _TOP_LEVEL if name in config}
    if isinstance(nested := config.pop("generationConfig", None), dict):
        config |= {to_camel(name): value for name, value in nested.items()}
    if isinstance(config.get("stopSequences"), str):
        config["stopSequences"] = [config["stopSequences"]]
    return top | {"generationConfig": config}


def write(endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None) -> HttpRequest:
    body: dict[str, object] = {**(sent := settings(endpoint, params))}
    body["contents"] = [
        {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
        for role, text in messages
        if role != "system"
    ]
    if messages[0][0] == "system":
        body["systemInstruction"] = {"parts": [{"text": messages[0][1]}]}
    model = endpoint.model if "/" in endpoint.model else f"models/{endpoint.model}"
    streams = largest_cap(sent) > _STREAM_ABOVE
    method = "streamGenerateContent" if streams else "generateContent"
    url = url_under(endpoint.base_url, f"/v1/{model}:{method}")
    headers = {"x-goog-api-key": endpoint.key} if endpoint.key else {}
    return HttpRequest(url.update_query(alt="sse") if streams else url, headers, body, streams)


def assemble(events: Iterable[Json]) -> Json:
    """The response that a stream spells out, as far as it got."""
    response: dict[str, object] = {}
    candidate: dict[str, object] = {}
    parts: list[object] = []
    for event in events:
        response |= event.fields
        candidate |= event["candidates"][0].fields
        parts += [part.value for part in event["candidates"][0]["content"]["parts"]]
    candidates = [candidate | {"content": {"role": "model", "parts": parts}}] if candidate else []
    return Json(response | {"candidates": candidates})


def read(endpoint: Endpoint, body: Json) -> Reply:
    candidate = body["candidates"][0]
    parts, finish_reason = candidate["content"]["parts"], candidate["finishReason"].text
    block_reason = body["promptFeedback"]["blockReason"].text
    ending = ending_of(finish_reason) if candidate else "failed"
    if ending == "complete" and any(part["functionCall"] for part in parts):
        ending = "tool_call"  # Gemini has no finish reason for that.
    return Reply(
        "".join(part["text"].text or "" for part in parts if not part["thought"]),
        "blocked" if block_reason else ending,
        reasoning="".join(part["text"].text or "" for part in parts if part["thought"]) or None,
        finish_reason=block_reason or finish_reason,
        served_model=body["modelVersion"].text,
        usage=_usage(body["usageMetadata"]),
    )


def _usage(usage: Json) -> Usage:
    """Gemini leaves out a count that is zero, and counts thoughts beside the answer."""
    prompt = total(usage["promptTokenCount"].count, usage["toolUsePromptTokenCount"].count)
    answer = usage["candidatesTokenCount"].count or 0
    thoughts = usage["thoughtsTokenCount"].count or 0
    # What the total holds beyond its parts was billed too.
    beyond_prompt = (usage["totalTokenCount"].count or 0) - prompt if prompt else 0
    return Usage(
        prompt,
        output := max(answer + thoughts, beyond_prompt),
        cached_tokens=usage["cachedContentTokenCount"].count or 0,
        reasoning_tokens=output - answer if answer else thoughts,
    )
