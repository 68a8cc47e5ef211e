"""Gemini's generateContent."""

from pydantic.alias_generators import to_camel

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.lenient import Json, total
from mtjudge.providers.values import (
    Ending,
    HttpRequest,
    Messages,
    Reply,
    Usage,
    renamed,
    url_under,
)

ACCOUNT_DISABLED = "PUP_LIMITED_DISABLED"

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


def write(endpoint: Endpoint, messages: Messages, params: Params) -> HttpRequest:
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
    return HttpRequest(
        url_under(endpoint.base_url, f"/v1/{model}:generateContent"),
        {"x-goog-api-key": endpoint.key} if endpoint.key else {},
        body,
    )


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
