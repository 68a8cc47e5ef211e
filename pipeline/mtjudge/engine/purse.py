"""The budget. Nothing is sent until its worst case is set aside."""

import asyncio
import math

from mtjudge.providers.values import Failure, Reply

# An exchange that broke sooner than this never got as far as a model.
_UNBILLED_SECONDS = 1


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

    async def reserve(self, worst: float) -> bool:
        """For a live call. It waits while others are in flight, which mostly cost less."""
        async with self._queue:
            while self._in_flight and not self.is_short and not self._fits(worst):
                self._released.clear()
                await self._released.wait()
            self._in_flight += (granted := self.hold(worst))
        return granted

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


def charge(outcome: Reply | Failure | None, seconds: float, worst: float) -> float:
    """What an attempt may have cost. With no `outcome`, it was lost with its worker."""
    billed = outcome.billed if isinstance(outcome, Failure) else outcome
    if billed:
        return worst if billed.cost_usd is None else billed.cost_usd
    if not isinstance(outcome, Failure) or outcome.cause in (
        "timeout",
        "broken_stream",
        "oversized",
    ):
        return worst
    is_cut_off = outcome.cause in ("connection", "malformed") and not outcome.busy
    return worst if is_cut_off and seconds > _UNBILLED_SECONDS else 0
