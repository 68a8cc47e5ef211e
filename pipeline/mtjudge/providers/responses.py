"""OpenAI's Responses API. Nothing is stored on the server, so a request has every turn."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from pydantic import JsonValue
from yarl import URL

from mtjudge.config.clouds import is_at_openai_or_azure
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import OUTPUT_CAPS, Params
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.loose_json import Json
from mtjudge.providers.openai import CACHE_MARK, FIRST_PARTIES, OpenAIWire, reported_cost
from mtjudge.providers.parameters import largest_cap, renamed
from mtjudge.providers.turns import function_in, replayable, token, tool_calls
from mtjudge.providers.values import (
    Breakpoints,
    Failure,
    HttpRequest,
    Message,
    Messages,
    NativeTurn,
    Reply,
    Usage,
    blocks_of,
    data_url,
)
from mtjudge.providers.wire import marked

_ONLY_HERE = re.compile(
    r"(ft:)?(gpt-[5-9]|o\d).*-(pro|codex|deep-research|cyber|rosalind|law|healthcare)\b"
    r"|codex-mini|computer-use-preview|gpt-(daybreak|rosalind)"
)
_REASONS_UNASKED = re.compile(r"(ft:)?gpt-(5\.[6-9]|[6-9])\b")
_REASONS_IF_ASKED = re.compile(r"(ft:)?gpt-5\.4\b")
# Above this cap a silent connection may be dropped before the reply is ready.
_STREAM_ABOVE = 32_768
_SMALLEST_CAP = 16
_NAMES = dict.fromkeys(OUTPUT_CAPS, "max_output_tokens")
_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
_NEED_STORAGE = ("store", "previous_response_id", "conversation", "background")
_ONLY_IN_CHAT = ("seed", "stop", "frequency_penalty", "presence_penalty", "logit_bias")
_WAY_BACK = (
    " mtjudge chose the Responses API for this model. If your server has it over Chat Completions,"
    " give it 'api: openai'."
)
_WITH_LOGPROBS = "message.output_text.logprobs"
# The error in a failed response has a code and no status.
_BLOCKED = re.compile(r"invalid_prompt|.*_policy(_violation)?")
_REJECTED = re.compile(r".*image.*|data_residency_mismatch|context_length_exceeded")


def needs_responses(endpoint: Endpoint, params: Params, has_tools: bool) -> bool:
    """Say whether OpenAI would refuse these calls over Chat Completions."""
    if endpoint.provider not in FIRST_PARTIES:
        return False
    model, effort = endpoint.model.lower(), params.get("reasoning_effort")
    if not is_at_openai_or_azure(URL(endpoint.base_url)):  # A gateway has parameters of its own.
        return bool(_ONLY_HERE.match(model))
    if _ONLY_HERE.match(model) or effort == "max" or params.get("reasoning"):
        return True
    reasons = _REASONS_UNASKED.match(model) or (effort and _REASONS_IF_ASKED.match(model))
    return bool(reasons and effort != "none" and (has_tools or params.get("tools")))


class Responses(OpenAIWire):
    towards_text = OpenAIWire.towards_text | {"output"}

    def refused_params(self, params: Params) -> Iterator[str]:
        remedy = f"Remove it.{self._way_back}"
        for name in filter(params.get, _NEED_STORAGE):
            yield f"'{name}' would leave replies on the provider's servers. {remedy}"
        if "input" in params:
            yield f"'input' cannot be set in params. {remedy}"
        for name in _ONLY_IN_CHAT:
            if params.get(name) is not None and self.endpoint.provider in FIRST_PARTIES:
                lack = f"OpenAI's Responses API, by which {self.endpoint.model} is called"
                yield f"{lack}, has no '{name}'. {remedy}"

    @property
    def _way_back(self) -> str:
        return _WAY_BACK if self.endpoint.api_is_inferred else ""

    def settings(self, params: Params) -> Params:
        sent = renamed(params, _NAMES)
        if isinstance(cap := sent.get("max_output_tokens"), int):
            sent["max_output_tokens"] = max(cap, _SMALLEST_CAP)
        if isinstance(tools := sent.get("tools"), list):
            sent["tools"] = [_tool(tool) for tool in tools]
        for name in sent.keys() & {"tool_choice", "response_format"}:
            sent[name] = _flat(sent[name])
        for name, (section, field) in _NESTED.items():
            if name in sent and isinstance(stated := sent.get(section, {}), dict):
                sent[section] = {field: sent.pop(name), **stated}
        if sent.pop("logprobs", False) and isinstance(asked := sent.get("include", []), list):
            sent["include"] = asked if _WITH_LOGPROBS in asked else [*asked, _WITH_LOGPROBS]
        return sent | {"store": False}

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        marks, sent = breakpoints if self.takes_cache_marks else None, self.settings(params)
        items = [item for n, each in enumerate(messages) for item in self._items(each, n, marks)]
        # Some of the -pro models cannot stream.
        if streams := largest_cap(sent) > _STREAM_ABOVE and "-pro" not in self.endpoint.model:
            sent["stream"] = True
        return self.post("/responses", {**sent, "input": items}, marks is not None, streams)

    def _items(self, message: Message, index: int, marks: Breakpoints | None) -> Iterable[object]:
        if isinstance(native := message.native_in("responses"), list):
            return native
        if message.role == "assistant":  # Its text cannot carry a cache mark.
            said = [{"role": "assistant", "content": message.text}]
            calls = [
                {"type": "function_call", "call_id": id_, "name": name, "arguments": arguments}
                for id_, name, arguments in message.tool_calls
            ]
            return said + calls if message.text or not calls else calls
        content = marked(message.text, index, marks, CACHE_MARK, "input_text")
        if message.role == "tool":
            [call] = message.tool_calls
            return [{"type": "function_call_output", "call_id": call.id, "output": content}]
        if message.images:
            image = {"type": "input_image", "detail": "auto"}
            images = [image | {"image_url": data_url(each)} for each in message.images]
            content = [*blocks_of(content, "input_text"), *images]
        return [{"role": self.role_of(message), "content": content}]

    def assemble(self, events: Iterable[Json]) -> Json:
        """The last event has the whole response. The deltas matter only if it never comes."""
        response: dict[str, object] = {}
        pieces: list[str] = []
        for event in events:
            response |= event["response"].fields
            if event["type"].text == "response.output_text.delta":
                pieces.append(event["delta"].text or "")
            elif event["type"].text == "error":
                response["error"] = (event["error"] or event).value
        if pieces and not response.get("output"):
            text = {"type": "output_text", "text": "".join(pieces)}
            response["output"] = [{"type": "message", "content": [text]}]
        return Json(response)

    def reply(self, body: Json) -> Reply:
        output, status = body["output"], body["status"].text
        is_finished = status not in ("queued", "in_progress")
        finish_reason = body["incomplete_details"]["reason"].text or status if is_finished else None
        asked = ((i["call_id"], i["name"], i["arguments"]) for i in _of(output, "function_call"))
        calls = tool_calls(body["id"], asked)
        ending = ending_of(finish_reason, calls_tools=bool(calls))
        # Commentary is what a model says on its way, before the answer or a tool call.
        messages = [each for each in _of(output, "message") if each["phase"].text != "commentary"]
        parts = [part for message in messages for part in message["content"]]
        content, refusal = (_joined(parts, name) for name in ("text", "refusal"))
        if not is_finished or (ending != "blocked" and not isinstance(output.value, list)):
            ending = "failed"
        elif ending == "unknown" and status == "incomplete":
            ending = "cut_off"
        elif ending == "complete" and refusal and not content:
            content, ending = refusal, "refused"
        thoughts = [
            p for each in _of(output, "reasoning") for p in each["content"] or each["summary"]
        ]
        return Reply(
            content,
            ending,
            reasoning=_joined(thoughts, "text") or None,
            finish_reason=finish_reason,
            served_model=body["model"].text,
            usage=_usage(body["usage"]),
            service_tier=body["service_tier"].text,
            cost_usd=reported_cost(body["usage"]),
            tool_calls=calls,
            native=NativeTurn("responses", replayable(output)) if calls else None,
            tokens=tuple(token(t, t["top_logprobs"]) for part in parts for t in part["logprobs"]),
        )

    def failure(self, status: int, headers: Mapping[str, str], body: Json, text: str) -> Failure:
        code = body["error"]["code"].text or ""
        if status in (200, 400) and _BLOCKED.fullmatch(code):
            failure = super().failure(status, headers, body, text)
            return replace(failure, cause="content_filter", parameter=None, status=400)
        if status == 200 and _REJECTED.fullmatch(code):
            body = Json({"error": body["error"].fields | {"type": "invalid_request_error"}})
        failure = super().failure(status, headers, body, text)
        if failure.cause == "not_found" and self._way_back:
            return replace(failure, message=f"{failure.message.rstrip('.')}.{self._way_back}")
        return failure


def _flat(value: JsonValue) -> JsonValue:
    """Chat nests a thing's fields under the name of its type, and this protocol does not."""
    if not isinstance(value, dict):
        return value
    if not isinstance(fields := value.get(kind := str(value.get("type"))), dict):
        return value
    if isinstance(allowed := fields.get("tools"), list):
        fields = fields | {"tools": [*map(_flat, allowed)]}
    return {"type": kind, **fields}


def _tool(tool: JsonValue) -> JsonValue:
    if (function := function_in(tool)) is None:
        return _flat(tool)
    # Unless it is told otherwise, this protocol makes every argument of a tool a required one.
    return {"type": "function", "parameters": None, "strict": False, **function}


def _of(items: Json, kind: str) -> list[Json]:
    return [item for item in items if item["type"].text == kind]


def _joined(parts: Iterable[Json], name: str) -> str:
    return "".join(part[name].text or "" for part in parts)


def _usage(usage: Json) -> Usage:
    details = usage["input_tokens_details"]
    return Usage(
        usage["input_tokens"].count,
        usage["output_tokens"].count,
        cached_tokens=details["cached_tokens"].count or 0,
        cache_write_tokens=details["cache_write_tokens"].count or 0,
        reasoning_tokens=usage["output_tokens_details"]["reasoning_tokens"].count or 0,
    )


WIRE = Responses
