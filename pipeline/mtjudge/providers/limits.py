"""Rate limits as each provider states them, and a request as each provider counts it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Limit
from mtjudge.providers.values import Messages

Unit = Literal["requests", "tokens", "input_tokens", "output_tokens"]
Amounts = dict[Unit, float]

_BYTES_PER_TOKEN = 4
_HEADERS: dict[str, Unit] = {
    "x-ratelimit-limit-requests": "requests",
    "x-ratelimit-limit-tokens": "tokens",
    "x-ratelimit-limit-project-tokens": "tokens",
    "x-ratelimit-limit-req-minute": "requests",
    "x-ratelimit-limit-tokens-minute": "tokens",
    "anthropic-ratelimit-requests-limit": "requests",
    "anthropic-ratelimit-tokens-limit": "tokens",
    "anthropic-ratelimit-input-tokens-limit": "input_tokens",
    "anthropic-ratelimit-output-tokens-limit": "output_tokens",
}


def limits_in(endpoint: Endpoint, headers: Mapping[str, str]) -> Amounts:
    """What a response says is allowed in a minute."""
    limits: Amounts = {}
    for header, unit in _HEADERS.items():
        if header in headers:
            with suppress(ValueError):
                if 1 <= (limit := float(headers[header])) < 1e15:
                    limits[unit] = min(limit, limits.get(unit, limit))
    if endpoint.provider == "groq":  # Its header for requests counts a day.
        limits.pop("requests", None)
    if "input_tokens" in limits:  # Anthropic's plain one only repeats whichever is tighter.
        limits.pop("tokens", None)
    return limits


def stated_limits(limit: Limit) -> Amounts:
    per_minute: Amounts = {"requests": limit.rpm or 0, "tokens": limit.tpm or 0}
    return {unit: amount for unit, amount in per_minute.items() if amount}


def rough_tokens(messages: Messages) -> int:
    size = sum(len(text) if text.isascii() else len(text.encode()) for _, text in messages)
    return size // _BYTES_PER_TOKEN + 1


def charges(
    endpoint: Endpoint, rough: int, cap: int, tokens_in: float, tokens_out: float
) -> Amounts:
    """What a call takes from each limit. `tokens_in` and `tokens_out` are what it should use."""
    if endpoint.api != "openai":
        tokens = tokens_in
    elif endpoint.provider == "azure":
        tokens = rough + cap
    elif endpoint.provider in ("groq", "mistral"):
        tokens = tokens_in + tokens_out
    else:
        tokens = max(rough, cap)  # OpenAI goes by characters too, on arrival.
    return {"requests": 1, "tokens": tokens, "input_tokens": tokens_in, "output_tokens": tokens_out}
