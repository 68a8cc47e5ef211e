"""Gemini's generateContent API."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import count

from pydantic import JsonValue
from pydantic.alias_generators import to_camel

from mtjudge.config.value_types import Params
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.gemini_batches import GeminiBatches
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.parameters import largest_cap, renamed
from mtjudge.providers.turns import (
    arguments_of,
    function_in,
    grouped,
    replayable,
    token,
    tool_calls,
)
from mtjudge.providers.values import (
    Breakpoints,
    HttpRequest,
    Message,
    Messages,
    NativeTurn,
    Reply,
    Token,
    Usage,
)
from mtjudge.providers.wire import Wire

# The newest models refuse a larger cap unless the reply is streamed.
_STREAM_ABOVE = 32_768
_NAMES = dict.fromkeys(["max_tokens", "max_completion_tokens"], "maxOutputTokens")
_NAMES |= {"stop": "stopSequences"}
_TOOL_CHOICES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
# Google documents this signature for a call that another model made.
_UNSIGNED = b64encode(b"skip_thought_signature_validator").decode()
_TOP_LEVEL = ("safetySettings", "tools", "toolConfig", "cachedContent", "store", "serviceTier")


class GenerateContent(Wire):
    vendor = "gemini"
    has_schema = has_logprobs = True
    batch_api = GeminiBatches
    tiers = ("flex", "priority")

    def settings(self, params: Params) -> Params:
        config = {to_camel(name): value for name, value in renamed(params, _NAMES).items()}
        config = dict(pair for each in config.items() for pair in _translated(*each))
        top = {name: config.pop(name) for name in _TOP_LEVEL if name in config}
        if isinstance(nested := config.pop("generationConfig", None), dict):
            config |= {to_camel(name): value for name, value in nested.items()}
        if isinstance(config.get("stopSequences"), str):
            config["stopSequences"] = [config["stopSequences"]]
        return top | {"generationConfig": config}

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        body: dict[str, object] = {**(sent := self.settings(params))}
        body["contents"] = list(_contents(messages))
        if self.endpoint.tier:
            body.setdefault("serviceTier", self.endpoint.tier)
        if messages[0].role == "system":
            body["systemInstruction"] = {"parts": [{"text": messages[0].text}]}
        model = self.endpoint.model
        resource = model if "/" in model else f"models/{model}"
        streams = largest_cap(sent) > _STREAM_ABOVE
        method = "streamGenerateContent" if streams else "generateContent"
        url = self.url(f"/v1/{resource}:{method}")
        headers = {"x-goog-api-key": self.endpoint.key} if self.endpoint.key else {}
        return HttpRequest(url.update_query(alt="sse") if streams else url, headers, body, streams)

    def assemble(self, events: Iterable[Json]) -> Json:
        response: dict[str, object] = {}
        candidate: dict[str, object] = {}
        parts: list[object] = []
        logprobs: dict[str, list[object]] = {"chosenCandidates": [], "topCandidates": []}
        for event in events:
            response |= event.fields
            candidate |= event["candidates"][0].fields
            parts += [part.value for part in event["candidates"][0]["content"]["parts"]]
            for name, so_far in logprobs.items():
                so_far += [each.value for each in event["candidates"][0]["logprobsResult"][name]]
        content: dict[str, object] = {"content": {"role": "model", "parts": parts}}
        content |= {"logprobsResult": logprobs} if "logprobsResult" in candidate else {}
        return Json(response | {"candidates": [candidate | content] if candidate else []})

    def reply(self, body: Json) -> Reply:
        candidate = body["candidates"][0]
        parts, finish_reason = candidate["content"]["parts"], candidate["finishReason"].text
        block_reason = body["promptFeedback"]["blockReason"].text
        asked = [part["functionCall"] for part in parts if part["functionCall"]]
        calls = tool_calls(body["responseId"], ((c["id"], c["name"], c["args"]) for c in asked))
        ending = ending_of(finish_reason, calls_tools=bool(calls)) if candidate else "failed"
        # A stream may end with an empty part, which a request may not hold.
        kept = (part for part in parts if part.fields != {"text": ""})
        return Reply(
            "".join(part["text"].text or "" for part in parts if not part["thought"]),
            "blocked" if block_reason else ending,
            reasoning="".join(part["text"].text or "" for part in parts if part["thought"]) or None,
            finish_reason=block_reason or finish_reason,
            served_model=body["modelVersion"].text,
            usage=_usage(body["usageMetadata"]),
            service_tier=_tier(body["usageMetadata"]),
            tool_calls=calls,
            native=NativeTurn("gemini", replayable(kept)) if calls else None,
            tokens=_tokens(candidate["logprobsResult"]),
        )


def _translated(name: str, value: JsonValue) -> Iterable[tuple[str, JsonValue]]:
    """Return what a parameter in Chat's form becomes. Any other stays as it is."""
    as_json = ("responseMimeType", "application/json")
    match name, value:
        case "tools", list(tools):
            functions: list[JsonValue] = [_declaration(f) for t in tools if (f := function_in(t))]
            others = [tool for tool in tools if not function_in(tool)]
            return [(name, [{"functionDeclarations": functions}, *others] if functions else others)]
        case "toolChoice", str(mode) if mode in _TOOL_CHOICES:
            return [("toolConfig", {"functionCallingConfig": {"mode": _TOOL_CHOICES[mode]}})]
        case "toolChoice", {"function": {"name": function}}:
            only: JsonValue = {"mode": "ANY", "allowedFunctionNames": [function]}
            return [("toolConfig", {"functionCallingConfig": only})]
        case "parallelToolCalls", True:
            return []
        case "responseFormat", {"json_schema": {"schema": schema}}:
            return [as_json, ("responseJsonSchema", schema)]
        case "responseFormat", {"type": "json_object"}:
            return [as_json]
        case "logprobs", bool():
            return [("responseLogprobs", value)]
        case "topLogprobs", _:
            return [("logprobs", value)]
    return [(name, value)]


def _declaration(function: Params) -> Params:
    stated = {name: value for name, value in function.items() if name != "strict"}
    return renamed(stated, {"parameters": "parametersJsonSchema"})


def _contents(messages: Messages) -> Iterator[object]:
    parts: object = []
    for group in grouped(messages):
        message = group[0][1]
        if message.role == "tool":
            # A result has an id only if its call had one, and otherwise goes by its order.
            ids = {part["functionCall"]["id"].text for part in Json(parts)}
            parts = [_result(each, each.tool_calls[0].id in ids) for _, each in group]
        else:
            parts = message.native_in("gemini") or _parts(message)
        if message.role != "system":
            yield {"role": "model" if message.role == "assistant" else "user", "parts": parts}


def _parts(message: Message) -> list[dict[str, object]]:
    more: list[dict[str, object]] = [
        {"functionCall": {"name": call.name, "args": arguments_of(call)}}
        for call in message.tool_calls
    ]
    if more:
        more[0]["thoughtSignature"] = _UNSIGNED
    more += [{"inlineData": {"mimeType": i.media_type, "data": i.base64}} for i in message.images]
    return [{"text": message.text}, *more] if message.text or not more else more


def _result(message: Message, has_id: bool) -> object:
    [call] = message.tool_calls
    result = {"name": call.name, "response": {"output": message.text}}
    return {"functionResponse": result | {"id": call.id} if has_id else result}


def _tokens(result: Json) -> tuple[Token, ...]:
    """Gemini leaves out a log-probability that is zero."""

    def rated(candidate: Json) -> dict[str, object]:
        return {"logprob": candidate["logProbability"].value or 0, **candidate.fields}

    rivals = (result["topCandidates"][n]["candidates"] for n in count())
    return tuple(
        token(Json(rated(chosen)), Json([*map(rated, others)]))
        for chosen, others in zip(result["chosenCandidates"], rivals, strict=False)
    )


def _tier(usage: Json) -> str | None:
    """Vertex says `ON_DEMAND_FLEX` where Gemini's own API says `flex`."""
    tier = (usage["serviceTier"].text or usage["trafficType"].text or "unspecified").lower()
    if tier.endswith("unspecified"):
        return None
    return "standard" if tier == "on_demand" else tier.removeprefix("on_demand_")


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


WIRE = GenerateContent
