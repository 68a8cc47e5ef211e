"""The budget. Nothing is sent until its worst case is set aside."""

import asyncio
import math
from collections.abc import Callable
from functools import partial

from mtjudge.config.schema import Params
from mtjudge.engine.live.retries import MOST_ATTEMPTS
from mtjudge.engine.worst_case import WorstCase
from mtjudge.providers.values import Failure, Messages, Reply


class Purse:
    def __init__(self, budget: float | None) -> None:
        self.budget = math.inf if budget is None else budget
        self.is_capped = budget is not None
        self.spent = 0.0
        self.is_short = False
        """A call did not fit. None may pass it, so that cheap models do not run ahead."""
        self._held, self._in_flight = 0.0, 0
        self._turned_away, self._spent_when_asked = 0.0, math.nan
        self._queue, self._released = asyncio.Lock(), asyncio.Event()

    async def reserve(self, worst: Callable[[], float]) -> float | None:
        """Set a live call's worst case aside, and give it; None if it does not fit.

        It waits while others are in flight. They mostly cost less, but may also raise `worst`.
        """
        async with self._queue:
            while not self._fits(needed := worst()) and self._in_flight and not self.is_short:
                self._released.clear()
                await self._released.wait()
            self._in_flight += (granted := self.hold(needed))
        return needed if granted else None

    def settle(self, worst: float, cost: float) -> None:
        self._in_flight -= 1
        self.release(worst, cost)

    def hold(self, worst: float, regardless: bool = False) -> bool:
        """At once or not at all, as for a batch, which gives nothing back for hours."""
        if not (regardless or self.is_short or self._fits(worst)):
            self.is_short, self._turned_away = True, worst
        if self.is_short and not regardless:
            return False
        self._held += worst
        return True

    def has_room_again(self) -> bool:
        """For the call that did not fit. Not twice with nothing bought between, lest a run spin."""
        before, self._spent_when_asked = self._spent_when_asked, self.spent
        return before != self.spent and self._fits(self._turned_away)

    def release(self, worst: float, cost: float) -> None:
        self._held -= worst
        self.spent += cost
        self._released.set()

    def _fits(self, worst: float) -> bool:
        return self.spent + self._held + worst <= self.budget + 1e-12


class Account:
    """One model's or judge's reservations for live calls, which are few until it has replied."""

    def __init__(self, purse: Purse, worst_case: WorstCase) -> None:
        self.purse, self.worst_case = purse, worst_case
        self._reservations = 0
        self._in_vain: list[float] = []
        self._queue, self._ended = asyncio.Lock(), asyncio.Event()

    async def reserve(self, messages: Messages, params: Params) -> float | None:
        async with self._queue:
            while self._reservations + 1 > self.worst_case.calls_at_once(batched=False):
                self._ended.clear()
                await self._ended.wait()
            self._reservations += 1
        worst = await self.purse.reserve(partial(self.worst_case.of, messages, params, False))
        if worst is None:
            self._end_one()
        return worst

    def settle(self, worst: float, cost: float) -> None:
        self.purse.settle(worst, cost)
        self._end_one()

    def charge(
        self,
        outcome: Reply | Failure,
        seconds: float,
        messages: Messages,
        params: Params,
        worst: float,
    ) -> None:
        """Settle an attempt that was sent."""
        if billed := outcome if isinstance(outcome, Reply) else outcome.billed:
            cost = self.worst_case.charge(billed, messages, params, worst)
        else:
            cost = worst if isinstance(outcome, Failure) and outcome.may_be_billed(seconds) else 0
        if isinstance(outcome, Reply):
            self._in_vain.clear()
        elif cost:
            self._in_vain.append(cost)
        self.settle(worst, cost)

    @property
    def is_wasting(self) -> bool:
        """Whether failures in a row have taken so much that the other models would go short."""
        is_a_habit = len(self._in_vain) >= MOST_ATTEMPTS["costly"]
        return is_a_habit and sum(self._in_vain) > self.worst_case.share_usd / 2

    def _end_one(self) -> None:
        self._reservations -= 1
        self._ended.set()
