"""One model's or judge's live calls: reserving, waiting for the rate limiter, sending, retrying."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Set
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from tenacity import AsyncRetrying, RetryCallState

from mtjudge.engine.budget import Reservations
from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.context import RunContext
from mtjudge.engine.limits.gate import Permit
from mtjudge.engine.limits.health import Demand
from mtjudge.engine.live.prompt_cache import LOOK_AHEAD, CacheUse, PromptCache
from mtjudge.engine.live.retries import LOST, RetryPolicy, failure_of, is_worth_retrying
from mtjudge.engine.sender import Outcome, Replied, Sender
from mtjudge.engine.workers.actor import Attempt, Attempted
from mtjudge.judging.reading import Reading
from mtjudge.planning.bound_sweep import Call, Caller
from mtjudge.providers.parameters import LOGPROBS, NO_MARKS, Adaptations, adapted
from mtjudge.providers.refusals import was_sent
from mtjudge.providers.system_role import folded
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.records import Sent

# This many calls wait at the gate, ready to go.
_QUEUED = 16
# Each prompt is in memory several times over while it is on its way.
_MOST_TOKENS_HELD = 4_000_000
# A caller with no result is stopped after so many rejections, if they span so many questions.
_MOST_REJECTIONS, _MOST_REJECTED_QUESTIONS = 8, 3
# Calls that wait for another to write their prefix would each pay for the write without it.
_RETRIES_THAT_READERS_AWAIT = 2
# A caller that has had a usable reply is stopped after so many in a row that say to stop.
_MOST_UNUSABLE = 8
_ADAPTED = Failure("parameter", "sent before a parameter was adapted", 0, should_retry=True)


@dataclass(slots=True)
class _LiveCall:
    """A call, with what lasts across its attempts."""

    call: Call
    demand: Demand
    cache: CacheUse
    policy: RetryPolicy
    is_urgent: bool


class LiveSender(Sender):
    def __init__(
        self, context: RunContext, state: CallerState, done: Callable[[Call, Outcome], None]
    ) -> None:
        super().__init__(context, state, done)
        self._gate, self._monitor = context.gates[state.id], context.monitor
        self._reservations = Reservations(context.budget, state.worst_case)
        self._cache = PromptCache(state.caller.wire, context.plan.sweep.questions)
        self._tasks = asyncio.TaskGroup()
        self._added: list[tuple[Call, bool]] = []
        # Each call in flight is listed by its id, with the identical calls that wait for it.
        self._in_flight: dict[str, list[Call]] = {}
        self._rejected_questions: list[int] = []
        self._backing_off = self._tokens_held = self._unusable = 0
        self._was_usable = bool(self._monitor.counts[state.id].ok)
        self._last_cap: tuple[object, int] = None, 0
        self._first_call: str | None = None
        self._first_call_ended = asyncio.Event()

    @staticmethod
    def serves(caller: Caller) -> bool:
        return True

    @property
    def has_calls_in_flight(self) -> bool:
        return bool(self._in_flight)

    def room(self) -> int:
        if self._tokens_held > _MOST_TOKENS_HELD:
            return 0
        usual = self._gate.concurrency + _QUEUED
        # A call that backs off leaves its place to another, but not without end.
        room = max(0, usual + min(self._backing_off, 8 * usual) - len(self._in_flight))
        return max(room, LOOK_AHEAD) if room and self._cache.has_long_prompts else room

    def failing_questions(self) -> Set[int]:
        return self._gate.health.questions_to_avoid()

    def has(self, call: Call) -> bool:
        return call.id in self._in_flight

    def join(self, call: Call) -> bool:
        if waiting := self._in_flight.get(call.id):
            waiting.append(call)
        return bool(waiting)

    def add(self, call: Call, urgent: bool) -> None:
        self._in_flight[call.id] = [call]
        self._tokens_held += call.bulk
        self._added.append((call, urgent))

    async def flush(self) -> None:
        added, self._added = self._added, []
        uses = self._cache.plan([call for call, _ in added])
        for (call, urgent), use in zip(added, uses, strict=True):
            self._tasks.create_task(self._call(call, use, urgent))
        await asyncio.sleep(0)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as self._tasks:
            yield

    def send(self, attempt: Attempt) -> Awaitable[Attempted | None]:
        """Make one attempt. None means that it was lost with its worker."""
        pool, login = self.context.pool, self.context.logins.get(self.state.id)
        return login.send(pool, attempt) if login else pool.send(attempt)

    async def _call(self, call: Call, cache: CacheUse, urgent: bool) -> None:
        demand = Demand(call.id, call.key.question_key, call.rough_tokens, self._output_cap(call))
        for written in cache.reads:
            await written.wait()
        # A reader goes ahead of the queue, while the cache still holds its prefix.
        live = _LiveCall(call, demand, cache, self._new_policy(), urgent or bool(cache.reads))
        outcome = await self._attempt(live)
        # Starting tenacity costs a fifth of a call's CPU, so it takes over after the first failure.
        if isinstance(outcome, Failure) and outcome.is_transient:
            outcome = await self._retry(live, [outcome])
        for written in cache.writes:
            written.set()
        for waiting in self._in_flight.pop(call.id):
            self.done(waiting, outcome)
        self._tokens_held -= call.bulk
        self.state.changed.set()

    def _new_policy(self) -> RetryPolicy:
        """Flex turns calls away for as long as it has no capacity, which is worth waiting for."""
        timing, stated = self.context.timing, self.context.plan.sweep.spec.patience
        if self.state.caller.endpoint.tier != "flex":
            return RetryPolicy(timing)
        return RetryPolicy(timing, timing.patience if stated is None else stated)

    def _output_cap(self, call: Call) -> int:
        params = adapted(call.request.params, call.overrides)
        if params is not self._last_cap[0]:  # A judge's requests all share theirs.
            self._last_cap = params, self.state.caller.wire.output_cap(params)
        return self._last_cap[1]

    async def _retry(self, live: _LiveCall, failed: list[Outcome]) -> Outcome:
        async def attempt(live: _LiveCall) -> Outcome:
            return failed.pop() if failed else await self._attempt(live)

        return await AsyncRetrying(
            retry=is_worth_retrying,
            stop=live.policy.is_used_up,
            wait=live.policy.backoff,
            before_sleep=self._before_retry,
            sleep=self._back_off,
            retry_error_callback=failure_of,
        )(attempt, live)

    async def _attempt(self, live: _LiveCall) -> Outcome:
        call, state, recorder = live.call, self.state, self.context.recorder
        if not (admitted := await self._admit(live)):
            self._first_call_ended.set()
            return None
        (permit, worst, sent_with), was_down = admitted, self._gate.health.is_down
        messages, changes = call.request.messages, sent_with | call.overrides
        params = adapted(call.request.params, changes)
        breakpoints = None if NO_MARKS in sent_with else live.cache.breakpoints
        as_sent, breakpoints = folded(messages, breakpoints, changes)
        question = call.key.question_key
        request = Attempt(state.id, as_sent, params, breakpoints, call.shown, question_key=question)
        if job := self.context.budget.job:
            await job.before_sending(worst)
        response, reading = await self.send(request) or (None, None)
        outcome, limits, seconds = response or (LOST, None, 0)
        self._gate.leave(permit, outcome if response else None, limits, seconds)
        if self.context.budget.is_capped:
            self._reservations.charge(outcome, seconds, messages, params, worst)
        self._monitor.endpoint(state.caller, self._gate, outcome)
        state.changed.set()
        if billed := outcome if isinstance(outcome, Reply) else outcome.billed:
            sent = Sent(live.demand.rough_tokens, changes)
            attempt = recorder.add_reply(call.id, state.id, billed, sent, seconds)
            self._monitor.billed(state.caller, billed)
        if isinstance(outcome, Reply):
            self._stop_if_unusable(reading)
            self._first_call_ended.set()
            return Replied(outcome, attempt, reading)
        is_refusal = was_sent(outcome.parameter, *call.request)
        if is_refusal and state.adapt(outcome, sent_with, call.overrides):
            return _ADAPTED
        self._first_call_ended.set()
        if (may_be_billed := outcome.may_be_billed(seconds)) and not billed:
            recorder.add_unanswered(call.id, state.id, outcome.cause)
        # A free failure during an outage is the endpoint's, and does not count against the call.
        if may_be_billed or not was_down:
            live.policy.count(outcome, may_be_billed)
        outcome = _as_it_concerns(state.caller, outcome)
        self._stop_if_hopeless(call, outcome)
        return outcome

    async def _admit(self, live: _LiveCall) -> tuple[Permit, float, Adaptations] | None:
        """Wait until a call may go. The first goes alone, so a wrong key costs one refusal."""
        self._first_call = self._first_call or live.call.id
        if self._first_call != live.call.id:
            await self._first_call_ended.wait()
            return await self._reserve_and_wait(live)
        admitted = await self._reserve_and_wait(live)
        if not self.state.caller.needs_logprobs:  # Only a reply shows that it gives them.
            seconds = self.context.timing.first_call_alone
            asyncio.get_running_loop().call_later(seconds, self._first_call_ended.set)
        return admitted

    async def _reserve_and_wait(self, live: _LiveCall) -> tuple[Permit, float, Adaptations] | None:
        """Reserve the call's worst-case cost, then wait for the rate limiter.

        Return the permit, the sum that is reserved, and the adaptations that it was reckoned for.
        """
        state, (messages, params) = self.state, live.call.request
        while not state.is_closed:
            if not self.context.budget.is_capped:
                permit = await state.unless_closed(self._gate.enter(live.demand, live.is_urgent))
                return (permit, 0, state.adaptations) if permit else None
            priced = adapted(params, (priced_with := state.adaptations) | live.call.overrides)
            if (worst := await self._reservations.reserve(messages, priced)) is None:
                break
            excess, permit = state.worst_case.excess_usd, None
            if not state.is_closed:
                permit = await state.unless_closed(self._gate.enter(live.demand, live.is_urgent))
            if permit and excess == state.worst_case.excess_usd:
                return permit, worst, priced_with
            if permit:  # A reply raised the worst case meanwhile, so too little is reserved.
                self._gate.leave(permit, None, None, 0)
            self._reservations.release(worst, 0)
        return None

    def _before_retry(self, retry: RetryCallState) -> None:
        live: _LiveCall = retry.args[0]
        live.is_urgent = False
        self._monitor.retrying(live.call, failure_of(retry))
        if retry.attempt_number > _RETRIES_THAT_READERS_AWAIT:
            for written in live.cache.writes:
                written.set()

    async def _back_off(self, seconds: float) -> None:
        self._backing_off += 1
        self.state.changed.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self.state.is_closed else seconds):
                await self.state.unless_closed(asyncio.get_running_loop().create_future())
        self._backing_off -= 1

    def _stop_if_unusable(self, reading: Reading | None) -> None:
        if not (reading and reading.stop):
            self._was_usable, self._unusable = True, 0
            return
        self._unusable += 1
        if not self._was_usable or self._unusable >= _MOST_UNUSABLE:
            self.state.stop(reading.stop)

    def _stop_if_hopeless(self, call: Call, failure: Failure) -> None:
        if failure.cause in ("rejected", "no_match"):
            self._rejected_questions.append(call.key.question_key)
        rejects_all = (
            not self._monitor.counts[self.state.id].ok
            and len(self._rejected_questions) >= _MOST_REJECTIONS
            and len(set(self._rejected_questions)) >= _MOST_REJECTED_QUESTIONS
        )
        stays_down = self._gate.health.is_hopeless(failure, asyncio.get_running_loop().time())
        if failure.action == "stop" or rejects_all or stays_down or self._reservations.is_wasting:
            self.state.stop(failure)


def _as_it_concerns(caller: Caller, failure: Failure) -> Failure:
    """A parameter that `output` asks for is not among the user's `params`."""
    is_ours = caller.needs_logprobs and failure.parameter == LOGPROBS
    return replace(failure, cause="no_logprobs") if is_ours else failure
