"""OpenAI's Chat Completions, and the many servers that speak it."""

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.caching import marked, takes_marks
from mtjudge.providers.known_models import is_openai_reasoner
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

_ENDINGS: dict[str | None, Ending] = {
    "length": "cut_off",
    "model_length": "cut_off",
    "content_filter": "blocked",
    "error": "failed",
    "insufficient_system_resource": "failed",
    "aborted": "failed",
    "abort": "failed",
}
_CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_XAI_TICKS_PER_DOLLAR = 10**10


def write(endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None) -> HttpRequest:
    first_party, reasons = (
        endpoint.provider in ("openai", "azure"),
        is_openai_reasoner(endpoint.model),
    )
    if first_party or (reasons and endpoint.provider != "openrouter"):
        params = renamed(params, {"max_tokens": "max_completion_tokens"})
    if endpoint.provider == "mistral":
        params = renamed(params, {"seed": "random_seed"})
    system = "developer" if first_party and reasons else "system"
    if cuts is not None and takes_marks(endpoint):
        params = {"prompt_cache_options": {"mode": "explicit"}, **params}
    else:
        cuts = ()
    turns = [
        {
            "role": system if role == "system" else role,
            "content": marked(text, index, cuts, _CACHE_MARK) if cuts else text,
        }
        for index, (role, text) in enumerate(messages)
    ]
    return HttpRequest(
        url_under(endpoint.base_url, "/chat/completions"),
        {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
        {"model": endpoint.model, "messages": turns, **params},
    )


def read(endpoint: Endpoint, body: Json) -> Reply:
    choice = body["choices"][0]
    message, finish_reason = choice["message"], choice["finish_reason"].text
    content, thinking = _content(message["content"])
    ending = _ENDINGS.get(finish_reason, "complete")
    if ending == "complete" and not message.is_object:
        ending = "failed"
    elif ending == "complete" and not content and (refusal := message["refusal"].text):
        content, ending = refusal, "refused"
    return Reply(
        content,
        ending,
        reasoning=message["reasoning_content"].text or message["reasoning"].text or thinking,
        finish_reason=finish_reason,
        served_model=body["model"].text,
        usage=_usage(endpoint, body["usage"]),
        service_tier=body["service_tier"].text,
        cost_usd=_reported_cost(body["usage"]),
    )


def _content(content: Json) -> tuple[str, str | None]:
    """The text and the thinking. Mistral sends both, as a list of chunks."""
    text = content.text or "".join(chunk["text"].text or "" for chunk in content)
    thinking = "".join(part["text"].text or "" for chunk in content for part in chunk["thinking"])
    return text, thinking or None


def _usage(endpoint: Endpoint, usage: Json) -> Usage:
    prompt, completion = usage["prompt_tokens"].count, usage["completion_tokens"].count
    details = usage["prompt_tokens_details"]
    reasoning = usage["completion_tokens_details"]["reasoning_tokens"].count or 0
    # xAI counts reasoning beside the completion, not within it. Behind a proxy, the total tells.
    if reasoning and (
        endpoint.provider == "xai"
        or usage["total_tokens"].count == total(prompt, completion, reasoning)
    ):
        completion = total(completion, reasoning)
    return Usage(
        prompt,
        completion,
        cached_tokens=details["cached_tokens"].count or usage["prompt_cache_hit_tokens"].count or 0,
        cache_write_tokens=details["cache_write_tokens"].count or 0,
        reasoning_tokens=reasoning,
    )


def _reported_cost(usage: Json) -> float | None:
    if (ticks := usage["cost_in_usd_ticks"].number) is not None:
        return ticks / _XAI_TICKS_PER_DOLLAR
    cost = usage["cost"].number
    if cost is not None and usage["is_byok"]:  # OpenRouter's figure is then only its fee.
        return cost + (usage["cost_details"]["upstream_inference_cost"].number or 0)
    return cost
