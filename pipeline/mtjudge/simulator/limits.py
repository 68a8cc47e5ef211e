"""A model's rate limits, enforced and announced in the manner of each protocol."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

# Nobody knows when a slot will come free or a stray 429 will not, so the hint is a guess.
GUESSED_HINT_SECONDS = 1.0


@dataclass(frozen=True)
class Limits:
    """A simulated model's limits, where zero means that there is none."""

    rpm: int = 0
    tpm: int = 0
    slots: int = 0
    """This limits the calls in flight."""
    burst: float = 1
    """This many seconds of unused allowance are saved up."""
    announced: bool = True
    """If not, a bare 429 is all that a client gets: no limit headers and no hint to wait."""
    counts_cap: bool = True
    """Whether OpenAI's protocol counts the output cap against the limit on tokens."""
    strays: float = 0
    """This share of the requests gets a 429 at random, whatever the rate."""


class _Bucket:
    """A token bucket, kept as the moment at which it will be full again."""

    def __init__(self, per_minute: int, burst: float) -> None:
        self.per_minute = per_minute
        self._seconds_each = 60 / per_minute
        self._depth = max(burst, self._seconds_each)
        self._full_at = -math.inf

    def refill_seconds(self, now: float) -> float:
        return max(0.0, self._full_at - now)

    def remaining(self, now: float) -> int:
        return max(0, round((self._depth - self.refill_seconds(now)) / self._seconds_each))

    def delay(self, amount: int, now: float) -> float:
        # A call larger than the bucket passes when that is full, and leaves a debt.
        room = max(0.0, self._depth - amount * self._seconds_each)
        return max(0.0, round(self.refill_seconds(now) - room, 6))

    def spend(self, amount: int, now: float) -> None:
        self._full_at = max(self._full_at, now) + amount * self._seconds_each


class RateLimiter:
    """One model's token buckets. `now` is in seconds, on any steady clock."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._buckets = {
            unit: _Bucket(per_minute, limits.burst)
            for unit, per_minute in (("requests", limits.rpm), ("tokens", limits.tpm))
            if per_minute
        }

    def admit(self, tokens: int, in_flight: int, now: float) -> float:
        """Charge for a call and return 0, or charge nothing and return the seconds to wait."""
        if 0 < self.limits.slots <= in_flight:
            return GUESSED_HINT_SECONDS
        bill = [(a, tokens if unit == "tokens" else 1) for unit, a in self._buckets.items()]
        delay = max((bucket.delay(amount, now) for bucket, amount in bill), default=0.0)
        if not delay:
            for bucket, amount in bill:
                bucket.spend(amount, now)
        return delay

    def headers(self, api: str, delay: float, now: float) -> dict[str, str]:
        if api == "gemini" or not self.limits.announced:  # Gemini's hint is in the error's body.
            return {}
        headers = {"retry-after": str(math.ceil(delay))} if delay else {}
        describe = _anthropic_headers if api == "anthropic" else _openai_headers
        for unit, bucket in self._buckets.items():
            headers |= describe(unit, bucket, now)
        return headers


def _openai_headers(unit: str, bucket: _Bucket, now: float) -> dict[str, str]:
    minutes, millis = divmod(math.ceil(1000 * bucket.refill_seconds(now)), 60_000)
    reset = f"{millis}ms" if millis < 1000 else f"{millis / 1000:g}s"
    return {
        f"x-ratelimit-limit-{unit}": str(bucket.per_minute),
        f"x-ratelimit-remaining-{unit}": str(bucket.remaining(now)),
        f"x-ratelimit-reset-{unit}": f"{minutes}m{millis / 1000:g}s" if minutes else reset,
    }


def _anthropic_headers(unit: str, bucket: _Bucket, now: float) -> dict[str, str]:
    remaining = bucket.remaining(now)
    if unit == "tokens":
        unit, remaining = "input-tokens", round(remaining, -3)
    full = datetime.now(UTC) + timedelta(seconds=bucket.refill_seconds(now))
    return {
        f"anthropic-ratelimit-{unit}-limit": str(bucket.per_minute),
        f"anthropic-ratelimit-{unit}-remaining": str(remaining),
        f"anthropic-ratelimit-{unit}-reset": f"{full:%Y-%m-%dT%H:%M:%SZ}",
    }
