"""One model's or judge's live calls: each attempt, and trying again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from mtjudge.engine.budget import Account
from mtjudge.engine.caller_state import Standing
from mtjudge.engine.limits.gate import Ask, Gate, Permit
from mtjudge.engine.limits.health import Suspect
from mtjudge.engine.live.prompt_cache import LOOK_AHEAD, Prefixes
from mtjudge.engine.live.retries import LOST, Attempts
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Ledger
from mtjudge.engine.workers.pool import Pool
from mtjudge.planning.bound_sweep import Call, Caller
from mtjudge.providers import output_cap
from mtjudge.providers.caching import NO_MARKS
from mtjudge.providers.limits import rough_tokens
from mtjudge.providers.parameters import Adaptations, adapted
from mtjudge.providers.values import Cuts, Failure, Reply
from mtjudge.store.reader import StoredReply
from mtjudge.store.records import Sent

# Calls that wait at the gate, ready to go.
QUEUED = 16
MOST_REJECTIONS_WITH_NO_RESULT = 8
QUESTIONS_THAT_PROVE = 3
# A refusal of the key or of a parameter comes quickly. A reply can take minutes.
SCOUT_SECONDS = 1
# Calls that wait for another to write their prefix would each pay for the write without it.
RETRIES_THAT_READERS_AWAIT = 2

Outcome = StoredReply | Failure | None
"""None where the lane closed, or the budget ran short, before the call had an answer."""

_ADAPTED = Failure("parameter", "sent before a parameter was adapted", 0, should_retry=True)


class Lane(Standing):
    def __init__(
        self,
        caller: Caller,
        gate: Gate,
        pool: Pool,
        ledger: Ledger,
        monitor: Monitor,
        account: Account,
        prefixes: Prefixes,
        adaptations: Adaptations,
        served_models: Sequence[str],
    ) -> None:
        self.prefixes, self._gate, self._pool, self._account = prefixes, gate, pool, account
        self.changed = asyncio.Event()
        """Set when there may be room for another call."""
        self._rejected: list[int] = []
        self._backing_off = 0
        self._scout: str | None = None
        self._scouted = asyncio.Event()
        # Last, because stored drift closes the lane at once.
        super().__init__(caller, ledger, monitor, adaptations, served_models)

    def close(self) -> None:
        self._scouted.set()
        super().close()

    def room(self, flights: int) -> int:
        usual = self._gate.concurrency + QUEUED
        # A call that backs off leaves its place to another, but not without end.
        room = max(0, usual + min(self._backing_off, 8 * usual) - flights)
        return max(room, LOOK_AHEAD) if room and self.prefixes.wants_company else room

    def questions_in_doubt(self) -> set[int]:
        """Those whose calls keep failing, when a call about another would tell whether all do."""
        health = self._gate.health
        wanted, health.wants_witness = health.wants_witness, False
        return health.failing_questions if wanted else set()

    async def call(self, call: Call, extra: Adaptations, first: bool) -> Outcome:
        cap = output_cap(self.endpoint, adapted(call.request.params, extra))
        ask = Ask(Suspect(call.id, call.task.question), rough_tokens(call.request.messages), cap)
        attempts, (cuts, writes, reads) = Attempts(), self.prefixes.claim(call)
        for written in reads:
            await written.wait()
        # A reader goes ahead of the queue, while the cache still holds its prefix.
        outcome = await self._attempt(call, ask, extra, cuts, attempts, first or bool(reads))
        if _worth_retrying(outcome):  # Seldom; so only these pay for the machinery.
            again = partial(self._attempt, call, ask, extra, cuts, attempts)
            outcome = await self._retry(call, outcome, again, attempts, writes)
        for written in writes:
            written.set()
        return outcome

    async def _retry(
        self,
        call: Call,
        first: Outcome,
        attempt: Callable[[], Awaitable[Outcome]],
        attempts: Attempts,
        writes: Sequence[asyncio.Event],
    ) -> Outcome:
        earlier = [first]

        async def again() -> Outcome:
            return earlier.pop() if earlier else await attempt()

        def before_sleep(state: RetryCallState) -> None:
            self._monitor.retrying(self.caller, call, _failure(state))
            for written in writes if state.attempt_number > RETRIES_THAT_READERS_AWAIT else ():
                written.set()

        return await AsyncRetrying(
            retry=retry_if_result(_worth_retrying),
            stop=lambda _: attempts.used_up,
            wait=lambda state: attempts.backoff(_failure(state)),
            before_sleep=before_sleep,
            sleep=self._back_off,
            retry_error_callback=_failure,
        )(again)

    async def _attempt(
        self,
        call: Call,
        ask: Ask,
        extra: Adaptations,
        cuts: Cuts,
        attempts: Attempts,
        first: bool = False,
    ) -> Outcome:
        await self._follow_the_scout(call)
        if not (cleared := await self._clear(call, ask, extra, first)):
            self._scouted.set()
            return None
        if self._scout == call.id:
            asyncio.get_running_loop().call_later(SCOUT_SECONDS, self._scouted.set)
        (permit, worst, sent_with), was_down = cleared, self._gate.health.down_since is not None
        params = adapted(call.request.params, sent_with | extra)
        response = await self._pool.send(
            self.caller.version.id,
            call.request.messages,
            params,
            None if NO_MARKS in sent_with else cuts,
        )
        outcome, limits, seconds = response or (LOST, {}, 0)
        self._gate.leave(permit, outcome if response else None, limits, seconds)
        billed = outcome if isinstance(outcome, Reply) else outcome.billed
        may_be_billed = isinstance(outcome, Reply) or outcome.may_be_billed(seconds)
        if self._account.purse.is_capped:
            self._account.charge(outcome, seconds, call.request.messages, params, worst)
        self._monitor.endpoint(self.caller, self._gate, outcome)
        self.changed.set()
        if billed:
            sent = Sent(ask.rough_tokens, sent_with | extra)
            attempt = self._ledger.note_reply(
                call.id, self.caller.version.id, billed, sent, seconds
            )
            self._monitor.billed(self.caller, billed)
        if isinstance(outcome, Reply):
            self._scouted.set()
            return StoredReply(outcome, attempt, self._ledger.run_id)
        if outcome.parameter and self.adapt(outcome, sent_with, extra):
            return _ADAPTED
        self._scouted.set()
        if may_be_billed and not billed:
            self._ledger.note_unanswered(call.id, self.caller.version.id, outcome.cause)
        if may_be_billed or not was_down:
            attempts.count(outcome, may_be_billed)
        self._stop_if_hopeless(call, outcome)
        return outcome

    async def _clear(
        self, call: Call, ask: Ask, extra: Adaptations, first: bool
    ) -> tuple[Permit, float, Adaptations] | None:
        """Reserve the call's worst case, then wait for the rate limiter.

        Gives the permit, the sum that is reserved, and the adaptations that it was reckoned for.
        """
        account = self._account
        if not account.purse.is_capped:
            permit = await self._enter(ask, first)
            return (permit, 0, self.adaptations) if permit else None
        while not self.closed:
            params = adapted(call.request.params, (priced_with := self.adaptations) | extra)
            if (worst := await account.reserve(call.request.messages, params)) is None:
                break
            excess = account.worst_case.excess_usd
            permit = await self._enter(ask, first)
            if permit and excess == account.worst_case.excess_usd:
                return permit, worst, priced_with
            if permit:  # A reply raised the worst case meanwhile, so too little is reserved.
                self._gate.leave(permit, None, {}, 0)
            account.settle(worst, 0)
        return None

    async def _enter(self, ask: Ask, first: bool) -> Permit | None:
        return None if self.closed else await self._unless_closed(self._gate.enter(ask, first))

    async def _follow_the_scout(self, call: Call) -> None:
        """The first call goes alone, so that a wrong key or parameter costs one refusal."""
        self._scout = self._scout or call.id
        if self._scout != call.id:
            await self._scouted.wait()

    async def _back_off(self, seconds: float) -> None:
        self._backing_off += 1
        self.changed.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self.closed else seconds):
                await self._unless_closed(asyncio.get_running_loop().create_future())
        self._backing_off -= 1

    def _stop_if_hopeless(self, call: Call, failure: Failure) -> None:
        if failure.cause == "rejected":
            self._rejected.append(call.task.question)
        rejects_all = (
            not self._monitor.tallies[self.caller.version.id].ok
            and len(self._rejected) >= MOST_REJECTIONS_WITH_NO_RESULT
            and len(set(self._rejected)) >= QUESTIONS_THAT_PROVE
        )
        stays_down = self._gate.health.is_hopeless(failure, asyncio.get_running_loop().time())
        if failure.action == "stop" or rejects_all or stays_down or self._account.is_wasting:
            self.stop(failure)


def _worth_retrying(outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.may_pass


def _failure(state: RetryCallState) -> Failure:
    assert state.outcome
    failure: Failure = state.outcome.result()
    return failure
