"""OpenAI's Chat Completions, which many servers speak."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import Params
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.known_models import is_openai_reasoner
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.openai_batches import OpenAIBatches
from mtjudge.providers.parameters import renamed
from mtjudge.providers.turns import token, tool_calls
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

# A server would pass over another protocol's name for the cap, and so have none.
_NAMES = {"max_output_tokens": "max_tokens", "maxOutputTokens": "max_tokens"}
FIRST_PARTIES = ("openai", "azure")
CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_XAI_TICKS_PER_DOLLAR = 10**10
# Each server has its own field for the reasoning that it wants back with a tool's result.
_REPLAYED = ("content", "reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")


class OpenAIWire(Wire):
    """What Chat Completions and Responses have in common."""

    vendor = "openai"
    batch_api = OpenAIBatches
    has_schema = has_logprobs = True
    tiers = ("flex", "priority")

    @property
    def takes_cache_marks(self) -> bool:
        # From GPT-5.6 a write is charged for, and every prompt is written unless it is marked.
        return self.endpoint.provider != "openrouter" and _is_from_gpt_5_6(self.endpoint.model)

    def token_counts(
        self, rough: int, cap: int, tokens_in: float, tokens_out: float
    ) -> tuple[float, ...]:
        if self.endpoint.provider == "azure":
            return (rough + cap,)
        if self.endpoint.built_in not in ("openai", "simulator", None):
            return (tokens_in + tokens_out,)
        # OpenAI estimates from the characters when a request arrives. Its guide says that the cap
        # counts, and its headers have shown the prompt alone. A gateway may do as it likes.
        return rough, tokens_in + tokens_out, max(rough, cap)

    def role_of(self, message: Message) -> str:
        endpoint = self.endpoint
        has_developer = endpoint.provider in FIRST_PARTIES and is_openai_reasoner(endpoint.model)
        return "developer" if has_developer and message.role == "system" else message.role

    def post(
        self, path: str, fields: Mapping[str, object], is_marked: bool, streams: bool = False
    ) -> HttpRequest:
        endpoint = self.endpoint
        body: dict[str, object] = {"model": endpoint.model}
        if is_marked:
            body["prompt_cache_options"] = {"mode": "explicit"}
        if endpoint.tier:
            body["service_tier"] = endpoint.tier
        headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        return HttpRequest(self.url(path), headers, {**body, **fields}, streams)


class ChatCompletions(OpenAIWire):
    other_name_for_cap = "max_completion_tokens"

    def settings(self, params: Params) -> Params:
        provider, params = self.endpoint.provider, renamed(params, _NAMES)
        reasons = is_openai_reasoner(self.endpoint.model) and provider != "openrouter"
        if provider in FIRST_PARTIES or reasons:
            params = renamed(params, {"max_tokens": "max_completion_tokens"})
        return renamed(params, {"seed": "random_seed"}) if provider == "mistral" else params

    def request(
        self, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> HttpRequest:
        marks = breakpoints if self.takes_cache_marks else None
        turns = [self._turn(message, index, marks) for index, message in enumerate(messages)]
        fields = {"messages": turns, **self.settings(params)}
        return self.post("/chat/completions", fields, marks is not None)

    def _turn(self, message: Message, index: int, marks: Breakpoints | None) -> object:
        if native := message.native_in("openai"):
            return native
        turn = message.in_openai_form()
        turn["role"] = self.role_of(message)
        content = marked(message.text, index, marks, CACHE_MARK)
        if message.images:
            # Images follow the text, so that a marked prefix is the same whatever they show.
            turn["content"] = blocks_of(content) + turn["content"][-len(message.images) :]
        elif message.text:
            turn["content"] = content
        return turn

    def reply(self, body: Json) -> Reply:
        choice = body["choices"][0]
        message, finish_reason = choice["message"], choice["finish_reason"].text
        content, thinking = _content(message["content"])
        recorded = choice["provider_specific_fields"]["native_finish_reason"]
        asked = [(call["id"], call["function"]) for call in message["tool_calls"]]
        calls = tool_calls(body["id"], ((id_, f["name"], f["arguments"]) for id_, f in asked))
        upstream = (choice["native_finish_reason"] or recorded).text
        ending = ending_of(finish_reason, upstream, calls_tools=bool(calls))
        has_no_fault = ending in ("complete", "unknown")
        if has_no_fault and not message.is_object:
            ending = "failed"
        elif has_no_fault and not content and (refusal := message["refusal"].text):
            content, ending = refusal, "refused"
        return Reply(
            content,
            ending,
            reasoning=message["reasoning_content"].text or message["reasoning"].text or thinking,
            finish_reason=finish_reason,
            served_model=body["model"].text,
            usage=_usage(self.endpoint, body["usage"]),
            service_tier=body["service_tier"].text,
            cost_usd=reported_cost(body["usage"]),
            tool_calls=calls,
            native=NativeTurn("openai", _replayable(message, calls)) if calls else None,
            tokens=tuple(token(t, t["top_logprobs"]) for t in choice["logprobs"]["content"]),
        )


def _replayable(message: Json, calls: tuple[ToolCall, ...]) -> dict[str, Any]:
    """Return a reply's message as a request may hold it. Gemini signs it in `extra_content`."""
    kept = {name: message[name].value for name in _REPLAYED if message[name]}
    written = [
        call.in_openai_form() | {k: v for k, v in given.fields.items() if k == "extra_content"}
        for call, given in zip(calls, message["tool_calls"], strict=True)
    ]
    return {"role": "assistant", "content": None, **kept, "tool_calls": written}


@cache
def _is_from_gpt_5_6(model: str) -> bool:
    found = re.match(r"(?:ft:)?gpt-(\d)(?:\.(\d+))?(?:[-:]|$)", model.lower())
    return found is not None and (int(found[1]), int(found[2] or 0)) >= (5, 6)


def _content(content: Json) -> tuple[str, str | None]:
    """Return the text and the thinking. Mistral sends both, as a list of chunks."""
    text = content.text or "".join(chunk["text"].text or "" for chunk in content)
    thinking = "".join(part["text"].text or "" for chunk in content for part in chunk["thinking"])
    return text, thinking or None


def _usage(endpoint: Endpoint, usage: Json) -> Usage:
    prompt, completion = usage["prompt_tokens"].count, usage["completion_tokens"].count
    details = usage["prompt_tokens_details"]
    cached = details["cached_tokens"].count or usage["prompt_cache_hit_tokens"].count or 0
    cached = cached or usage["cache_read_input_tokens"].count or 0
    written = details["cache_write_tokens"].count or usage["cache_creation_input_tokens"].count or 0
    reasoning = usage["completion_tokens_details"]["reasoning_tokens"].count or 0
    # What the total holds beyond its two parts was billed too.
    stated = usage["total_tokens"].count or 0
    hidden = max(0, stated - prompt - (completion or 0)) if prompt else 0
    # A gateway in front of Anthropic may leave the cache's share out of the prompt, as that does.
    share = cached + written
    if prompt is not None and (share > prompt or share == hidden != reasoning):
        prompt, hidden = prompt + share, max(0, hidden - share)
    # xAI counts reasoning beside the completion, and so must any server where it is the larger.
    if endpoint.provider == "xai" or reasoning > (completion or 0):
        hidden = max(hidden, reasoning)
    return Usage(
        prompt,
        total(completion, hidden or None),
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=reasoning or (hidden if completion else 0),
    )


def reported_cost(usage: Json) -> float | None:
    if (ticks := usage["cost_in_usd_ticks"].number) is not None:
        return ticks / _XAI_TICKS_PER_DOLLAR
    cost = usage["cost"].number
    if cost is not None and usage["is_byok"]:  # OpenRouter's figure is then only its fee.
        return cost + (usage["cost_details"]["upstream_inference_cost"].number or 0)
    return cost


WIRE = ChatCompletions
