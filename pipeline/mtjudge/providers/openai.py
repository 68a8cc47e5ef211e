"""OpenAI's Chat Completions, and the many servers that speak it."""

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.providers.caching import marked, takes_marks
from mtjudge.providers.finish_reasons import ending_of
from mtjudge.providers.known_models import is_openai_reasoner
from mtjudge.providers.loose_json import Json, total
from mtjudge.providers.values import Cuts, HttpRequest, Messages, Reply, Usage, renamed, url_under

# A server would pass over another protocol's name for the cap, and so have none.
_NAMES = {"max_output_tokens": "max_tokens", "maxOutputTokens": "max_tokens"}
_FIRST_PARTIES = ("openai", "azure")
_CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_XAI_TICKS_PER_DOLLAR = 10**10


def settings(endpoint: Endpoint, params: Params) -> Params:
    params = renamed(params, _NAMES)
    reasons = is_openai_reasoner(endpoint.model) and endpoint.provider != "openrouter"
    if endpoint.provider in _FIRST_PARTIES or reasons:
        params = renamed(params, {"max_tokens": "max_completion_tokens"})
    return renamed(params, {"seed": "random_seed"}) if endpoint.provider == "mistral" else params


def write(endpoint: Endpoint, messages: Messages, params: Params, cuts: Cuts | None) -> HttpRequest:
    params = settings(endpoint, params)
    has_developer = endpoint.provider in _FIRST_PARTIES and is_openai_reasoner(endpoint.model)
    system = "developer" if has_developer else "system"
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
    native = (
        choice["native_finish_reason"] or choice["provider_specific_fields"]["native_finish_reason"]
    )
    ending = ending_of(finish_reason, native.text)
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
    cached = details["cached_tokens"].count or usage["prompt_cache_hit_tokens"].count or 0
    cached = cached or usage["cache_read_input_tokens"].count or 0
    written = details["cache_write_tokens"].count or usage["cache_creation_input_tokens"].count or 0
    reasoning = usage["completion_tokens_details"]["reasoning_tokens"].count or 0
    # What the total holds beyond its two parts was billed too.
    stated = usage["total_tokens"].count or 0
    hidden = max(0, stated - prompt - (completion or 0)) if prompt else 0
    # A gateway in front of Anthropic may leave the cache's share out of the prompt, as that does.
    if prompt is not None and (
        cached + written > prompt or cached + written == hidden != reasoning
    ):
        prompt, hidden = prompt + cached + written, max(0, hidden - cached - written)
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


def _reported_cost(usage: Json) -> float | None:
    if (ticks := usage["cost_in_usd_ticks"].number) is not None:
        return ticks / _XAI_TICKS_PER_DOLLAR
    cost = usage["cost"].number
    if cost is not None and usage["is_byok"]:  # OpenRouter's figure is then only its fee.
        return cost + (usage["cost_details"]["upstream_inference_cost"].number or 0)
    return cost
