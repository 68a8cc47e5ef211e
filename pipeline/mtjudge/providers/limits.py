"""Rate limits as each provider states them in its headers, or the sweep in its `limits`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Limit

Unit = Literal["requests", "tokens", "input_tokens", "output_tokens"]
Amounts = dict[Unit, float]

# Gateways pass on any vendor's headers, so all protocols share this table.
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
