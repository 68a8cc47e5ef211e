"""The budget. No call is sent until its worst-case cost is reserved."""

import asyncio
import math
from collections.abc import Callable
from functools import partial

from mtjudge.config.schema import Params
from mtjudge.engine.worst_case import WorstCase
from mtjudge.providers.values import Failure, Messages, Reply

MOST_BILLED_FAILURES = 3
"""A call is tried only this often where each attempt may have been billed."""


class Budget:
    def __init__(self, cap: float | None) -> None:
        self.cap = math.inf if cap is None else cap
        self.is_capped = cap is not None
        self.spent = 0.0
        self.is_short = False
        """Whether a call did not fit. None may pass it, so that cheap models do not run ahead."""
        self._reserved, self._in_flight = 0.0, 0
        self._refused_usd, self._spent_when_asked = 0.0, math.nan
        self._queue, self._released = asyncio.Lock(), asyncio.Event()

    async def reserve(self, worst: Callable[[], float]) -> float | None:
        """Reserve a live call's worst case and return it, or return None if it does not fit.

        This waits while other calls are in flight. They mostly cost less, but may raise `worst`.
        """
        async with self._queue:
            while not self._fits(needed := worst()) and self._in_flight and not self.is_short:
                self._released.clear()
                await self._released.wait()
            self._in_flight += (granted := self.reserve_now(needed))
        return needed if granted else None

    def reserve_now(self, worst: float, regardless: bool = False) -> bool:
        """Reserve at once or not at all, as for a batch, which releases nothing for hours."""
        if not (regardless or self.is_short or self._fits(worst)):
            self.is_short, self._refused_usd = True, worst
        if self.is_short and not regardless:
            return False
        self._reserved += worst
        return True

    def release(self, worst: float, cost: float, live: bool = False) -> None:
        """Replace a reservation with what was really spent."""
        self._in_flight -= live
        self._reserved -= worst
        self.spent += cost
        self._released.set()

    def has_room_again(self) -> bool:
        """Say whether the refused call now fits. It says so only once until more is spent."""
        before, self._spent_when_asked = self._spent_when_asked, self.spent
        return before != self.spent and self._fits(self._refused_usd)

    def _fits(self, worst: float) -> bool:
        return self.spent + self._reserved + worst <= self.cap + 1e-12


class Reservations:
    """One model's or judge's reservations for live calls, which are few until it has replied."""

    def __init__(self, budget: Budget, worst_case: WorstCase) -> None:
        self._budget, self._worst_case = budget, worst_case
        self._open = 0
        self._failures_usd: list[float] = []
        self._queue, self._released = asyncio.Lock(), asyncio.Event()

    async def reserve(self, messages: Messages, params: Params) -> float | None:
        async with self._queue:
            while self._open + 1 > self._worst_case.calls_at_once(batched=False):
                self._released.clear()
                await self._released.wait()
            self._open += 1
        worst = await self._budget.reserve(partial(self._worst_case.of, messages, params, False))
        if worst is None:
            self._close_one()
        return worst

    def release(self, worst: float, cost: float) -> None:
        self._budget.release(worst, cost, live=True)
        self._close_one()

    def charge(
        self,
        outcome: Reply | Failure,
        seconds: float,
        messages: Messages,
        params: Params,
        worst: float,
    ) -> None:
        """Release the reservation of an attempt that was sent, and count what it may have cost."""
        if billed := outcome if isinstance(outcome, Reply) else outcome.billed:
            cost = self._worst_case.charge(billed, messages, params, worst)
        else:
            cost = worst if isinstance(outcome, Failure) and outcome.may_be_billed(seconds) else 0
        if isinstance(outcome, Reply):
            self._failures_usd.clear()
        elif cost:
            self._failures_usd.append(cost)
        self.release(worst, cost)

    @property
    def is_wasting(self) -> bool:
        """Whether failures in a row have taken so much that the other models would go short."""
        keeps_failing = len(self._failures_usd) >= MOST_BILLED_FAILURES
        return keeps_failing and sum(self._failures_usd) > self._worst_case.share_usd / 2

    def _close_one(self) -> None:
        self._open -= 1
        self._released.set()
