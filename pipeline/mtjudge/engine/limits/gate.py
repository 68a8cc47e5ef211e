"""The rate limiter: the one queue in front of a model on a server."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from mtjudge.engine.limits.health import Demand, Health
from mtjudge.engine.limits.quota import Quota
from mtjudge.engine.limits.strays import Strays
from mtjudge.engine.limits.throttle import Sent, Throttle
from mtjudge.engine.limits.token_count import TokenCount
from mtjudge.engine.limits.window import Window
from mtjudge.providers.limits import Amounts, Announced
from mtjudge.providers.values import ACTIONS, Failure, Reply
from mtjudge.providers.wire import Wire
from mtjudge.timing import Timing

# We stay just under, since our count of tokens is an estimate and our clock is not the provider's.
SHARE_OF_LIMIT = 0.995
OUR_USUAL_DELAY_SECONDS = 0.08
MOST_OPENED_BY_HEADERS = 256
_MEMORY = 50
_REPEATS_OF_A_HIGHER_LIMIT = 20


class Permit(NamedTuple):
    demand: Demand
    sent: Sent
    number: int


class Gate:
    def __init__(
        self,
        wire: Wire,
        stated: Sequence[Quota],
        patience: float | None,
        until_ready: Callable[[], Awaitable[None]],
        timing: Timing,
    ) -> None:
        """`until_ready` waits until the rest of the run can take a call."""
        self.health = Health(patience, timing)
        self.limits: Amounts = {}
        self._wire, self._stated = wire, stated
        self._until_ready, self._timing = until_ready, timing
        self._learned = Quota({})
        self._window, self._throttle = Window(), Throttle()
        self._strays, self._token_count = Strays(), TokenCount()
        self._queue: deque[tuple[Demand, asyncio.Future[Permit | None]]] = deque()
        self._changed = asyncio.Event()
        self._in_flight = 0
        self._paused_until = 0.0
        self._replies = self._other_limits = 0
        self._tokens_per_rough, self._tokens_out, self._usual_tokens = 1.0, 0.0, 0.0
        self._clock = asyncio.get_running_loop().time

    @property
    def concurrency(self) -> int:
        if self.health.is_down:
            return 1
        return int(min(self._window.size, self._throttle.concurrency))

    def enter(self, demand: Demand, urgent: bool = False) -> asyncio.Future[Permit | None]:
        """Return a future permit to send. Setting its result to None withdraws the call."""
        turn: asyncio.Future[Permit | None] = asyncio.get_running_loop().create_future()
        (self._queue.appendleft if urgent else self._queue.append)((demand, turn))
        self._changed.set()
        return turn

    async def keep_admitting(self) -> None:
        while True:
            await self._until_open()
            demand, turn = self._queue.popleft()
            if turn.done():
                continue
            amounts = self._charges(demand)
            # Its own goes first, so that a slot that other models share is not held in a wait.
            for quota in (self._learned, *self._stated):
                await quota.acquire(amounts)
            await self._until_ready()
            if turn.done() or self._seconds_to_wait() != 0:  # Much can happen in those waits.
                self._release_quotas()
                self._queue.appendleft((demand, turn))
                continue
            sent = self._throttle.send(self._clock(), self._cost(amounts), self._in_flight)
            self._in_flight += 1
            turn.set_result(Permit(demand, sent, self.health.send(demand)))

    def leave(
        self,
        permit: Permit,
        outcome: Reply | Failure | None,
        limits: Announced | None,
        seconds: float,
    ) -> None:
        """Give the permit back, and learn from what became of the call, if that is known."""
        our_delay = self._clock() - permit.sent.at - seconds
        # More calls would help only if some are waiting, and our own workers are keeping up.
        full = self._in_flight >= self._window.size / 2 and bool(self._queue)
        full = full and our_delay < max(OUR_USUAL_DELAY_SECONDS, seconds / 2)
        self._in_flight -= 1
        self._release_quotas()
        self._changed.set()
        if isinstance(outcome, Reply):
            self._replied(permit, outcome, seconds, full)
        elif outcome:
            self._failed(permit, outcome, limits.remaining if limits else {})
        if limits:
            if limits.tokens_in_use is not None and isinstance(outcome, Reply):
                counts = self._wire.token_counts(*self._sizes(permit.demand))
                self._token_count.replied(counts, limits.tokens_in_use)
            self._take_header_limits(limits.per_minute, permit.demand)

    def _replied(self, permit: Permit, reply: Reply, seconds: float, full: bool) -> None:
        rough, usage = permit.demand.rough_tokens, reply.usage
        self._replies += 1
        weight = 1 / min(self._replies, _MEMORY)
        if usage.input_tokens:
            counted = usage.input_tokens
            counted -= 0 if self._wire.cached_tokens_are_limited else usage.cached_tokens
            self._tokens_per_rough += weight * (counted / rough - self._tokens_per_rough)
        self._tokens_out += weight * ((usage.output_tokens or 0) - self._tokens_out)
        self.health.answered(permit.number)
        self._throttle.accepted(permit.sent)
        # Reading a token takes a small fraction of the time that writing one does.
        work = 50 + rough / 20 + (usage.output_tokens or len(reply.content) / 4)
        timeout = self._wire.endpoint.seconds_for(permit.demand.cap)
        self._window.replied(seconds, work, permit.sent.ahead, timeout, full)

    def _failed(self, permit: Permit, failure: Failure, remaining: Amounts) -> None:
        now = self._clock()
        if not failure.is_transient:
            if failure.action == "fail" and ACTIONS[failure.cause] == "fail":
                self.health.answered(permit.number)
            return
        self.health.failed(permit.demand, failure, now, self._in_flight)
        if failure.cause == "timeout":
            self._window.timed_out(permit.sent.ahead)
        if failure.action == "wait":
            self._refused(permit, failure.wait_seconds or self._timing.pause_after_429, remaining)
        elif failure.wait_seconds and self.health.is_down:
            self._paused_until = max(self._paused_until, now + failure.wait_seconds)

    def _refused(self, permit: Permit, pause: float, remaining: Amounts) -> None:
        now, throttle = self._clock(), self._throttle
        # While only one call has been sent, nothing shows that the refusal is its own.
        if self.health.sent > 1 and throttle.is_news(permit.sent):
            charged = self._charges(permit.demand)
            used_up = any(left < charged[unit] for unit, left in remaining.items())
            was_due = throttle.was_due(permit.sent, self._in_flight)
            refusals = self._strays.caused_by_rate(permit.number, was_due)
            if not (refusals := refusals or int(used_up or throttle.is_cheap(pause))):
                if self._strays.are_far_apart:
                    throttle.strayed()
                if self._strays.ended_a_clean_start:  # The calls that are out will tell.
                    throttle.hold(now, pause, self._window.seconds)
                return
            most = self._wire.charges(*self._sizes(permit.demand))
            if remaining.get("tokens", math.inf) < most["tokens"]:
                self._token_count.ran_out()
            seconds = self._window.seconds
            throttle.refused(permit.sent, refusals, now, pause, seconds, self._in_flight)
            self._strays.met_a_limit(refusals, self.health.sent, throttle.slowed_in_vain)
        self._paused_until = max(self._paused_until, now + pause)

    def _take_header_limits(self, limits: Amounts, demand: Demand) -> None:
        # A gateway may answer for several deployments in turn, so a higher limit must repeat.
        self._other_limits = 0 if limits == self.limits else self._other_limits + 1
        tighter = any(limit < self.limits.get(unit, math.inf) for unit, limit in limits.items())
        if not tighter and self._other_limits < _REPEATS_OF_A_HIGHER_LIMIT:
            return
        self.limits, self._other_limits = limits, 0
        self._learned = Quota({unit: SHARE_OF_LIMIT * limit for unit, limit in limits.items()})
        amounts = self._charges(demand)
        per_second = min(limit / 60 / max(1, amounts[unit]) for unit, limit in limits.items())
        self._window.open_to(min(2 * per_second * self._window.seconds, MOST_OPENED_BY_HEADERS))

    def _charges(self, demand: Demand) -> Amounts:
        return self._wire.charges(*self._sizes(demand), self._token_count.way)

    def _sizes(self, demand: Demand) -> tuple[int, int, float, float]:
        rough = demand.rough_tokens
        return rough, demand.cap, rough * self._tokens_per_rough, self._tokens_out

    def _cost(self, amounts: Amounts) -> float:
        """Weigh requests and tokens alike, since a 429 seldom says which of them ran out."""
        tokens = max(1, amounts["tokens"])
        self._usual_tokens += (tokens - self._usual_tokens) / (_MEMORY if self._usual_tokens else 1)
        return (1 + tokens / self._usual_tokens) / 2

    def _seconds_to_wait(self) -> float | None:
        """Return None where only a call that ends can make room."""
        if self._in_flight >= self.concurrency:
            return None
        probe_at = self.health.next_probe_at if self.health.is_down else 0
        return max(0, max(self._paused_until, self._throttle.next_at, probe_at) - self._clock())

    async def _until_open(self) -> None:
        while (seconds := self._seconds_to_wait() if self._queue else None) != 0:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()

    def _release_quotas(self) -> None:
        for quota in self._stated:
            quota.release()
