"""Rate limits as each provider states them in its headers, or the sweep in its `limits`."""

import math
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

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
_ROUNDING_SECONDS = 0.001
_DURATION = re.compile(r"(?:(\d{1,6})m(?!s))?(?:(\d{1,6}(?:\.\d+)?)(m?s))?")


class Announced(NamedTuple):
    """What one response's headers say of the limits."""

    per_minute: Amounts
    remaining: Amounts
    tokens_in_use: float | None = None
    """How much of the limit on tokens was taken, by this call and by those before it."""


def limits_in(endpoint: Endpoint, headers: Mapping[str, str]) -> Announced | None:
    limits: Amounts = {}
    remaining: Amounts = {}
    for header, unit in _HEADERS.items():
        if header in headers and 1 <= (limit := _number(headers[header])) < limits.get(unit, 1e15):
            limits[unit] = limit
            remaining[unit] = _number(headers.get(header.replace("-limit", "-remaining"), ""))
    if endpoint.provider == "groq":  # Its header for requests counts a day.
        limits.pop("requests", None)
    if "input_tokens" in limits:  # Anthropic's plain one only repeats whichever is tighter.
        limits.pop("tokens", None)
    if not limits:
        return None
    remaining = {unit: remaining[unit] for unit in limits if 0 <= remaining[unit] < math.inf}
    if "tokens" not in remaining:
        return Announced(limits, remaining)
    # A bucket may hold less than a minute's tokens, and then only the time to fill it tells.
    seconds = _seconds(headers.get("x-ratelimit-reset-tokens", ""))
    in_use, per_second = limits["tokens"] - remaining["tokens"], limits["tokens"] / 60
    is_smaller = in_use > (seconds + _ROUNDING_SECONDS) * per_second
    return Announced(limits, remaining, seconds * per_second if is_smaller else in_use)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds(duration: str) -> float:
    """Read a duration such as `6m0s` or `17ms`."""
    if not (duration and (found := _DURATION.fullmatch(duration))):
        return math.inf
    minutes, rest, unit = found.groups()
    return 60 * int(minutes or 0) + float(rest or 0) / (1000 if unit == "ms" else 1)


def stated_limits(limit: Limit) -> Amounts:
    per_minute: Amounts = {"requests": limit.rpm or 0, "tokens": limit.tpm or 0}
    return {unit: amount for unit, amount in per_minute.items() if amount}
