"""Gemini's generateContent API."""

from collections.abc import Iterable

from pydantic.alias_generators import to_camel

from mtjudge.config.value_types import Params
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.parameters import largest_cap, renamed
from mtjudge.providers.values import Breakpoints, HttpRequest, Messages, Reply, Usage
from mtjudge.providers.wire import Wire

# The newest models refuse a larger cap unless the reply is streamed.
_STREAM_ABOVE = 32_768
_NAMES = dict.fromkeys(["max_tokens", "max_completion_tokens"], "maxOutputTokens")
_NAMES |= {"stop": "stopSequences"}
_ROLES = {"user": "user", "assistant": "model"}
_TOP_LEVEL = ("safetySettings", "tools", "toolConfig", "cachedContent", "store", "serviceTier")


class GenerateContent(Wire):
    def settings(self, params: Params) -> Params:
        config = {to_camel(name): value for name, value in renamed(params, _NAMES).items()}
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
        body["contents"] = [
            {"role": _ROLES[message.role], "parts": [{"text": message.text}]}
            for message in messages
            if message.role != "system"
        ]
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
        for event in events:
            response |= event.fields
            candidate |= event["candidates"][0].fields
            parts += [part.value for part in event["candidates"][0]["content"]["parts"]]
        content = {"content": {"role": "model", "parts": parts}}
        return Json(response | {"candidates": [candidate | content] if candidate else []})

    def reply(self, body: Json) -> Reply:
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


WIRE = GenerateContent
