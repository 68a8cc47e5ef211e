"""The limits that a sweep states, kept for all workers together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiolimiter import AsyncLimiter

from mtjudge.config.schema import Limit

DEFAULT_CONCURRENCY = 16
# Providers enforce a minute's limit second by second, so only this much of it goes at once.
_BURST_SECONDS = 0.1


class Pacer:
    """An even flow of so much a minute. An amount larger than a burst delays what follows it."""

    def __init__(self, per_minute: float) -> None:
        burst = max(1, per_minute / 60 * _BURST_SECONDS)
        self._limiter = AsyncLimiter(burst, time_period=60 * burst / per_minute)
        self._per_second = per_minute / 60
        self._clear_at = 0.0
        self._queue = asyncio.Lock()

    async def acquire(self, amount: float) -> None:
        async with self._queue:
            clock = asyncio.get_running_loop().time
            if (wait := self._clear_at - clock()) > 0:
                await asyncio.sleep(wait)
            burst = self._limiter.max_rate
            await self._limiter.acquire(min(amount, burst))
            self._clear_at = clock() + (amount / self._per_second if amount > burst else 0)


class Quota:
    def __init__(self, limit: Limit) -> None:
        self.concurrency = limit.concurrency
        self._slots = asyncio.Semaphore(limit.concurrency or 2**31)
        self._requests = Pacer(limit.rpm) if limit.rpm else None
        self._tokens = Pacer(limit.tpm) if limit.tpm else None

    @asynccontextmanager
    async def admit(self, tokens: int) -> AsyncIterator[None]:
        async with self._slots:
            if self._tokens:
                await self._tokens.acquire(tokens)
            if self._requests:
                await self._requests.acquire(1)
            yield
