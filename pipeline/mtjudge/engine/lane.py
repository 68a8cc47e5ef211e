"""One model's or judge's way to its provider: quotas, retries, and when to give up."""

import asyncio
import random
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from mtjudge.engine.job import Call, Caller
from mtjudge.engine.ledger import Ledger
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.pool import Pool
from mtjudge.engine.quota import DEFAULT_CONCURRENCY, Quota
from mtjudge.providers.parameters import Adaptations, adapted, give_way
from mtjudge.providers.tokens import tokens_charged
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.reader import StoredReply

MOST_ATTEMPTS = 6
MOST_THROTTLED_ATTEMPTS = 30
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30
MOST_FAILURES_IN_A_ROW = 16
# A refusal of the key or of a parameter comes quickly. A reply can take minutes.
SCOUT_SECONDS = 2

Outcome = StoredReply | Failure | None
"""None where the lane had stopped, and the call was not sent."""

_ADAPTED = Failure("parameter", "sent before a parameter was adapted", 0, should_retry=True)


class Lane:
    def __init__(
        self,
        caller: Caller,
        quotas: Sequence[Quota],
        pool: Pool,
        ledger: Ledger,
        monitor: Monitor,
        adaptations: Adaptations,
        served_models: Sequence[str],
    ) -> None:
        self.caller = caller
        self.stopped: Failure | None = None
        self.concurrency = min((q.concurrency for q in quotas if q.concurrency), default=0)
        self.concurrency = self.concurrency or DEFAULT_CONCURRENCY
        self._quotas, self._pool, self._ledger, self._monitor = quotas, pool, ledger, monitor
        self._adaptations = adaptations
        self._first_served: str | None = None
        self._resume_at = 0.0
        self._failures_in_a_row = 0
        self._scout: str | None = None
        self._scouted = asyncio.Event()
        for served in served_models:
            self.drift(served)

    async def call(self, call: Call, extra: Adaptations) -> Outcome:
        retrying = AsyncRetrying(
            retry=retry_if_result(self._worth_retrying),
            stop=_out_of_attempts,
            wait=_backoff,
            before_sleep=lambda state: self._monitor.retrying(self.caller, call, _failure(state)),
            retry_error_callback=_failure,
        )
        outcome: Outcome = await retrying(self._attempt, call, extra)
        if isinstance(outcome, Failure) and outcome.action in ("retry", "wait"):
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                self._stop(outcome)
        return outcome

    def drift(self, served: str | None) -> Failure | None:
        """Stop if this is not the model that the earlier results came from."""
        if not served or self.caller.spec.allow_drift:
            return None
        self._first_served = self._first_served or served
        if served == self._first_served:
            return None
        failure = Failure("drift", f"the provider served '{self._first_served}', then '{served}'")
        self._stop(failure)
        return failure

    def _worth_retrying(self, outcome: Outcome) -> bool:
        return (
            isinstance(outcome, Failure)
            and outcome.action in ("retry", "wait")
            and not self.stopped
        )

    async def _attempt(self, call: Call, extra: Adaptations) -> Outcome:
        if self.stopped:
            return None
        await self._pool.ready()
        # The first call goes alone, so that a wrong key or parameter costs one refusal.
        if self._scout in (None, call.id):
            self._scout = call.id
            asyncio.get_running_loop().call_later(SCOUT_SECONDS, self._scouted.set)
        else:
            await self._scouted.wait()
        outcome = await self._send(call, extra)
        if outcome is not _ADAPTED:
            self._scouted.set()
        return outcome

    async def _send(self, call: Call, extra: Adaptations) -> Outcome:
        endpoint, messages = self.caller.endpoint, call.request.messages
        assert endpoint
        while (pause := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        async with AsyncExitStack() as admitted:
            tokens = tokens_charged(endpoint, messages, adapted(call.request.params, extra))
            for quota in self._quotas:
                await admitted.enter_async_context(quota.admit(tokens))
            if self.stopped:
                return None
            sent_with = self._adaptations
            params = adapted(call.request.params, sent_with | extra)
            outcome = await self._pool.send(self.caller.version.id, messages, params)
        if billed := outcome if isinstance(outcome, Reply) else outcome.billed:
            attempt = self._ledger.note_reply(call, billed, sent_with | extra)
            self._monitor.billed(self.caller, billed)
        if isinstance(outcome, Reply):
            self._failures_in_a_row = 0
            return StoredReply(outcome, attempt, self._ledger.run_id)
        if outcome.parameter and self._adapt(outcome.parameter, sent_with):
            return _ADAPTED
        if outcome.action == "stop":
            self._stop(outcome)
        elif outcome.action == "wait":
            self._resume_at = time.monotonic() + (outcome.wait_seconds or 1)
        return outcome

    def _adapt(self, refused: str, sent_with: Adaptations) -> bool:
        if sent_with != self._adaptations:
            return True
        assert self.caller.endpoint
        chosen = self.caller.version.definition.params
        next_try = give_way(self.caller.endpoint.api, refused, chosen, sent_with)
        if next_try is None:
            return False
        self._adaptations = next_try
        [(name, change)] = next_try.items() - sent_with.items()
        what = f"is now sent as '{change}'" if change else "is now left out"
        self._monitor.notice(f"{self.caller.name} refuses our default '{name}', which {what}.")
        return True

    def _stop(self, failure: Failure) -> None:
        if not self.stopped:
            self.stopped = failure
            self._monitor.notice(f"{self.caller.name} is stopped: {failure.message}")


def _failure(state: RetryCallState) -> Failure:
    assert state.outcome
    failure: Failure = state.outcome.result()
    return failure


def _out_of_attempts(state: RetryCallState) -> bool:
    throttled = _failure(state).action == "wait"
    return state.attempt_number >= (MOST_THROTTLED_ATTEMPTS if throttled else MOST_ATTEMPTS)


def _backoff(state: RetryCallState) -> float:
    if (hint := _failure(state).wait_seconds) is not None:
        return hint
    longest = FIRST_BACKOFF_SECONDS * 2 ** (state.attempt_number - 1)
    return min(longest, LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
