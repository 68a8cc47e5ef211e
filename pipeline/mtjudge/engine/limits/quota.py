"""Limits that are known, because the sweep or the provider states them."""

import asyncio

from aiolimiter import AsyncLimiter

from mtjudge.providers.limits import Amounts

# Providers enforce a minute's limit second by second, so only this much of it goes at once.
BURST_SECONDS = 0.25


class Pacer:
    """Spreads a limit evenly over the minute. An amount above a burst delays what follows it."""

    def __init__(self, per_minute: float) -> None:
        burst = max(1, per_minute / 60 * BURST_SECONDS)
        self._limiter = AsyncLimiter(burst, time_period=60 * burst / per_minute)
        # It takes less than a burst at a time, so that a late timer can be made up for.
        self._step = max(1, burst / 2)
        self._owed = 0.0
        self._queue = asyncio.Lock()

    async def acquire(self, amount: float) -> None:
        async with self._queue:
            while self._owed > 0:
                step = min(self._owed, self._step)
                await self._limiter.acquire(step)
                self._owed -= step
            await self._limiter.acquire(min(amount, self._step))
            self._owed = amount - self._step


class Quota:
    def __init__(self, per_minute: Amounts, concurrency: int | None = None) -> None:
        self._pacers = {unit: Pacer(limit) for unit, limit in per_minute.items()}
        self._slots = asyncio.Semaphore(concurrency) if concurrency else None

    async def acquire(self, amounts: Amounts) -> None:
        if self._slots:
            await self._slots.acquire()
        for unit, pacer in self._pacers.items():
            await pacer.acquire(amounts[unit])

    def release(self) -> None:
        if self._slots:
            self._slots.release()
