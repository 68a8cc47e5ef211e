"""The budget. No call is sent until its worst-case cost is reserved."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.value_types import Params
from mtjudge.providers.image_tokens import most_image_tokens
from mtjudge.providers.parameters import adapted
from mtjudge.providers.prices import most_cost_of
from mtjudge.providers.tokens import is_too_few
from mtjudge.providers.values import Failure, Messages, Reply, Usage
from mtjudge.providers.wire import Wire
from mtjudge.store.earlier_runs import LargestBills
from mtjudge.store.records import Sent

_FRAMING_TOKENS = 64
# It stands in for the cap at a server that has refused every cap, or may not heed one.
_LONGEST_REPLY = 128_000
# Reasoning that is billed beside the cap varies from one reply to the next.
_MARGIN = 2
# A batch does not keep its prompts. A count this many times below our guess is not believed.
_ROUGHNESS = 4
_FIRST_CALLS = 2
# Each batch may take a day, so batches grow faster than live calls do.
_LIVE_GROWTH, _BATCH_GROWTH = 4, 8
# These two document that all output, reasoning included, counts against the cap.
_HEED_THE_CAP = {BUILT_IN_PROVIDERS[name].base_url for name in ("openai", "anthropic")}
# So much of a budget is noted ahead, which spares most calls the wait for a write.
_SHARE_NOTED_AHEAD = 0.002
# The plan's estimate counts for as much as so many bills.
_WEIGHT_OF_A_GUESS = 2
MOST_BILLED_FAILURES = 3
"""A call is tried only this often where each attempt may have been billed."""


class WorstCase:
    """The most that one caller's call can cost, corrected by what its replies did cost."""

    def __init__(
        self,
        wire: Wire,
        usual: Params,
        share_usd: float,
        stored: LargestBills,
        on_raise: Callable[[float], None],
    ) -> None:
        """`usual` are its calls' parameters, and `share_usd` is its even share of the budget."""
        self._wire, self._usual, self._on_raise = wire, usual, on_raise
        self.share_usd, self.replies = share_usd, stored.replies
        self.excess_usd = 0.0
        """What is added to each call, since a reply was billed above its worst case."""
        self._charged_usd, self._charges = 0.0, 0
        self._reported_usd = stored.reported_usd or 0
        uncapped = share_usd < math.inf and self._cost(Usage(0, _LONGEST_REPLY), batched=False)
        self._affordable = share_usd / uncapped if uncapped else math.inf
        if wire.endpoint.api == "python":  # Only its replies will tell what it costs.
            self._affordable = 0
        self._learn_from_length(stored.output_tokens, usual, batched=False)

    def calls_at_once(self, batched: bool) -> float:
        """Allow few at first, unless the budget could bear a provider that heeds no cap at all."""
        if self._wire.endpoint.base_url in _HEED_THE_CAP and not self.excess_usd:
            return math.inf
        proven = self.replies if self.excess_usd else _LIVE_GROWTH * self.replies
        if batched:  # Nothing can be learned in mid-batch, so after an overrun none may be large.
            proven = 0 if self.excess_usd else _BATCH_GROWTH * self.replies
        return max(_FIRST_CALLS, proven, self._affordable)

    def usual_usd(self, guess: float) -> float:
        """Return what a call has counted for in this run, or at first the guess."""
        weight = _WEIGHT_OF_A_GUESS
        return (self._charged_usd + weight * guess) / (self._charges + weight)

    def note(self, usd: float, replies: int) -> None:
        self._charged_usd += usd
        self._charges += replies

    def of(self, messages: Messages, params: Params, batched: bool) -> float:
        """No tokenizer makes more than a token of a byte, and a reply should end at its cap."""
        usage = self._usage(messages, params)
        ways = usage, usage._replace(cache_write_tokens=usage.input_tokens or 0)
        costs = (self._cost(each, batched) for each in ways)
        return max(self._reported_usd, *costs) + self.excess_usd

    def charge(self, reply: Reply, messages: Messages, params: Params, worst: float) -> float:
        """Return what to count for a live reply, for which `worst` was reserved."""
        self.replies += 1
        if reply.cost_usd is None:
            return worst
        usage, cost = reply.usage, reply.cost_usd
        # A token count that its own text refutes is taken at its worst.
        if is_too_few(usage.input_tokens or 0, [each.text for each in messages]):
            usage = usage._replace(input_tokens=self._usage(messages, params).input_tokens)
        if _undercounts_output(reply):
            usage = usage._replace(output_tokens=self._usage(messages, params).output_tokens)
        if usage is not reply.usage and reply.price_source != "provider":
            cost = max(cost, self._cost(usage, batched=False))
        if cost > worst:  # Another reply may have raised it since this call was sent.
            self._raise_by(cost - self.of(messages, params, batched=False))
        return cost

    def charge_batch(
        self, billed: Collection[tuple[Reply, Sent]], worst: float, in_doubt: bool
    ) -> float:
        """Only the whole batch's `worst` is known, so that stands in where any bill is not."""
        self.replies += len(billed)
        for reply, sent in billed:
            params = adapted(self._usual, sent.adaptations)
            self._learn_from_length(reply.usage.output_tokens or 0, params, batched=True)
            in_doubt |= reply.cost_usd is None or _undercounts_output(reply)
            in_doubt |= (reply.usage.input_tokens or 0) < sent.rough_tokens / _ROUGHNESS
        known = sum(reply.cost_usd or 0 for reply, _ in billed)
        # The first release kept no worst case for a batch without a budget.
        if worst and billed and not self.excess_usd:
            self._raise_by((known - worst) / len(billed))
        return max(known, worst) if in_doubt else known

    def _learn_from_length(self, tokens: int, params: Params, batched: bool) -> None:
        beyond = tokens - (self._wire.output_cap(params) or _LONGEST_REPLY)
        if beyond > _FRAMING_TOKENS:
            self._raise_by(self._cost(Usage(0, beyond), batched) - self.excess_usd)

    def _raise_by(self, overrun_usd: float) -> None:
        if overrun_usd > 1e-12:
            self.excess_usd = _MARGIN * (self.excess_usd + overrun_usd)
            self._on_raise(self.excess_usd)

    def _usage(self, messages: Messages, params: Params) -> Usage:
        # Parameters such as tools and schemas are read as input too.
        structured = [value for value in params.values() if isinstance(value, dict | list)]
        calls = [each.native or each.tool_calls for each in messages if each.tool_calls]
        texts = [*(each.text for each in messages), *map(json.dumps, [*structured, *calls])]
        cap = self._wire.output_cap(params) or _LONGEST_REPLY
        tokens = sum(len(text.encode()) + _FRAMING_TOKENS for text in texts)
        return Usage(tokens + most_image_tokens(messages, self._wire.endpoint.model), cap)

    def _cost(self, usage: Usage, batched: bool) -> float:
        return most_cost_of(usage, self._wire.endpoint, batched)


def _undercounts_output(reply: Reply) -> bool:
    return is_too_few(reply.usage.output_tokens or 0, [reply.content, reply.reasoning or ""])


class JobCount:
    """What a run's live calls count against its job. A kill must not hide those in flight."""

    def __init__(self, cap: float, store: Callable[[float], Awaitable[None]]) -> None:
        self._cap, self._store = cap, store
        self._spent = self._in_flight = self._stored = 0.0
        self._writing = asyncio.Lock()

    @property
    def usd(self) -> float:
        return self._spent + self._in_flight

    async def before_sending(self, worst: float) -> None:
        """Wait until the database counts this call too."""
        self._in_flight += worst
        if (needed := self.usd) > self._stored:
            async with self._writing:
                if needed > self._stored:
                    ahead = max(self._in_flight / 4, _SHARE_NOTED_AHEAD * self._cap)
                    await self._store(usd := max(self.usd, min(self.usd + ahead, self._cap)))
                    self._stored = usd

    def ended(self, worst: float, cost: float) -> None:
        self._in_flight -= worst
        self._spent += cost


class Budget:
    def __init__(self, cap: float | None, job: JobCount | None = None) -> None:
        self.job = job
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

    @property
    def free_usd(self) -> float:
        return self.cap - self.spent - self._reserved

    def _fits(self, worst: float) -> bool:
        return worst <= self.free_usd + 1e-12


class Reservations:
    """One model's or judge's reservations for live calls, which are few until it has replied."""

    def __init__(self, budget: Budget, worst_case: WorstCase) -> None:
        self._budget, self._worst_case = budget, worst_case
        self._open, self._held_usd = 0, 0.0
        self._failures_usd: list[float] = []
        self._queue, self._released = asyncio.Lock(), asyncio.Event()

    async def reserve(self, messages: Messages, params: Params) -> float | None:
        async with self._queue:
            while self._open and not self._may_hold_another:
                self._released.clear()
                await self._released.wait()
            self._open += 1
            worst = await self._budget.reserve(
                partial(self._worst_case.of, messages, params, False)
            )
            self._held_usd += worst or 0
        if worst is None:
            self._close_one()
        return worst

    @property
    def _may_hold_another(self) -> bool:
        """A slow model keeps its reservations long, so none may hold more than it leaves free."""
        is_alone = self._worst_case.share_usd == self._budget.cap
        leaves_enough = is_alone or self._held_usd < self._budget.free_usd
        return leaves_enough and self._open + 1 <= self._worst_case.calls_at_once(batched=False)

    def release(self, worst: float, cost: float) -> None:
        self._budget.release(worst, cost, live=True)
        self._held_usd -= worst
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
        self._worst_case.note(cost, isinstance(outcome, Reply))
        if self._budget.job:
            self._budget.job.ended(worst, cost)
        self.release(worst, cost)

    @property
    def is_wasting(self) -> bool:
        """Whether failures in a row have taken so much that the other models would go short."""
        keeps_failing = len(self._failures_usd) >= MOST_BILLED_FAILURES
        return keeps_failing and sum(self._failures_usd) > self._worst_case.share_usd / 2

    def _close_one(self) -> None:
        self._open -= 1
        self._released.set()
