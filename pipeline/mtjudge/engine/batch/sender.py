"""One model's or judge's calls by batch: buffered, submitted, and later stored as replies.

The dispatcher then finds those replies as it finds any other, so a batched call and a live one are
the same call.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from mtjudge.engine.batch.buffer import Buffer, Line
from mtjudge.engine.batch.recovery import GIVEN_UP, NEVER_CREATED
from mtjudge.engine.batch.submissions import Submissions
from mtjudge.engine.budget import MOST_BILLED_FAILURES
from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.context import RunContext
from mtjudge.engine.sender import Outcome, Sender
from mtjudge.planning.bound_sweep import Call, Caller
from mtjudge.providers.batches import Outcomes
from mtjudge.providers.parameters import NO_MARKS, RAISED_CAP, adapted
from mtjudge.providers.prices import priced
from mtjudge.providers.system_role import folded
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.keys import ResultKey
from mtjudge.store.records import BatchRecord, Sent

_MOST_BATCHES_FOR_A_CALL = 6
_AT_ONCE = 1000


class BatchSender(Sender):
    def __init__(
        self, context: RunContext, state: CallerState, done: Callable[[Call, Outcome], None]
    ) -> None:
        super().__init__(context, state, done)
        self._submissions = Submissions(context, state)
        self._buffer = Buffer(self._submissions.api.most_bytes)
        self._budget = context.budget
        self._waiting: dict[str, list[ResultKey]] = {}
        self._given_up: dict[str, Failure] = {}
        self._tries: Counter[str] = Counter()
        self._billed_tries: Counter[str] = Counter()
        self._has_said_why_few = False
        # The batches that earlier runs left open count against this run's budget.
        for record in self._submissions.open.values():
            self._waiting |= {call_id: [] for call_id in record.calls}
            self._budget.reserve_now(record.worst_usd, regardless=True)

    @staticmethod
    def serves(caller: Caller) -> bool:
        return caller.spec.batch

    @property
    def must_be_polled(self) -> bool:
        return self.has_calls_at_provider or bool(self._buffer.lines and not self.state.is_closed)

    @property
    def has_calls_at_provider(self) -> bool:
        return bool(self._submissions.open)

    @property
    def can_detach(self) -> bool:
        return not self.must_be_polled or self._submissions.are_running

    def room(self) -> int:
        if self.state.is_closed:
            return _AT_ONCE
        # Failures widen it, or else a model that refuses everything would take a day for two.
        most = self.state.worst_case.calls_at_once(batched=True) + len(self._given_up)
        if len(self._waiting) + 1 > most and not self._has_said_why_few:
            self._has_said_why_few = True
            self.context.monitor.notice(
                f"{self.state.caller.name}: under a budget, its batches stay small until its bills "
                "have shown that it keeps to its output cap."
            )
        return 0 if self._buffer.is_full else int(max(0, min(_AT_ONCE, most - len(self._waiting))))

    def has(self, call: Call) -> bool:
        return call.id in self._waiting

    def join(self, call: Call) -> bool:
        if call.id in self._given_up:
            self.done(call, self._given_up[call.id])
        elif self.has(call):
            self._waiting[call.id].append(call.key)
        return call.id in self._given_up or self.has(call)

    def add(self, call: Call, urgent: bool) -> None:
        messages, changes = call.request.messages, self.state.adaptations | call.overrides
        params, worst_case = adapted(call.request.params, changes), self.state.worst_case
        worst = worst_case.of(messages, params, batched=True)
        if not self._budget.reserve_now(worst):
            self.done(call, None)
            return
        # Nothing is marked: a batch runs in any order, so each request might pay for the write.
        messages, marks = folded(messages, None if NO_MARKS in changes else (), changes)
        request = self.state.caller.wire.write(messages, params, marks)
        text = self._submissions.api.line(call.id, request.body)
        self._buffer.add(call.id, Line(text, Sent(call.rough_tokens, changes), worst))
        self._waiting[call.id] = [call.key]

    async def flush(self, even_if_not_full: bool = False) -> None:
        buffer = self._buffer
        while buffer.lines and (even_if_not_full or buffer.is_full) and not self.state.is_closed:
            if buffer.queue_is_short and self._submissions.open:
                return
            match await self._submissions.submit(lines := buffer.next_batch()):
                case "sent":
                    buffer.remove(lines)
                case "too_many":
                    buffer.was_too_many(len(lines))
                case "queue_full":
                    buffer.met_a_full_queue(len(lines))
                    break
                case "later":
                    break
        if self.state.is_closed:  # What will never be sent must not keep money from the others.
            self._budget.release(sum(line.worst_usd for line in buffer.lines.values()), 0)
            buffer.remove(buffer.lines)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        yield
        await self.flush(even_if_not_full=True)

    async def poll(self) -> list[ResultKey] | None:
        ready = None
        async for record, outcomes in self._submissions.ended():
            await self._store(record, outcomes)
            for call_id, outcome in outcomes.items():
                if isinstance(outcome, Failure):
                    self._failed(call_id, outcome, record)
            keys = (key for call_id in record.calls for key in self._waiting.pop(call_id, ()))
            ready = [*(ready or ()), *keys]
        if ready is None:
            await self.flush(even_if_not_full=True)
        return ready

    async def _store(self, record: BatchRecord, outcomes: Outcomes) -> None:
        caller, billed, unanswered = self.state.caller, {}, {}
        for call_id, outcome in outcomes.items():
            if reply := outcome if isinstance(outcome, Reply) else outcome.billed:
                reply = priced(reply._replace(batched=True), caller.endpoint, datetime.now(UTC))
                self.context.monitor.billed(caller, reply)
                billed[call_id] = reply
            elif isinstance(outcome, Failure) and outcome.may_be_billed(0):
                unanswered[call_id] = outcome.cause
        worst_case = self.state.worst_case
        in_doubt = bool(unanswered) or any(outcome is GIVEN_UP for outcome in outcomes.values())
        sent = [(reply, record.calls[call_id]) for call_id, reply in billed.items()]
        spent = worst_case.charge_batch(sent, record.worst_usd, in_doubt)
        worst_case.note(spent, len(billed))
        for call_id, cause in unanswered.items():
            self.context.recorder.add_unanswered(call_id, record.caller_id, cause)
        await self._submissions.close(record._replace(counted_usd=spent), billed)
        self._budget.release(record.worst_usd, spent)
        self._buffer.went_through(len(billed))

    def _failed(self, call_id: str, failure: Failure, record: BatchRecord) -> None:
        """Decide whether to give a call up. Otherwise it goes into another batch."""
        size = len(record.calls)
        if failure is NEVER_CREATED or failure is GIVEN_UP:
            return
        if failure.cause == "queue_full":
            self._buffer.met_a_full_queue(size)
            if size == 1 and not self._submissions.open:  # Other programs have filled it.
                self.state.stop(failure)
            return
        if failure.cause == "too_large" and size > 1:
            self._buffer.was_too_many(size)
            return
        sent_with = dict(record.calls[call_id].adaptations)
        overrides = {RAISED_CAP: sent_with.pop(RAISED_CAP)} if RAISED_CAP in sent_with else {}
        if failure.parameter and self.state.adapt(failure, sent_with, overrides):
            return
        self._tries[call_id] += 1
        self._billed_tries[call_id] += failure.may_be_billed(0)
        if (
            self._tries[call_id] >= _MOST_BATCHES_FOR_A_CALL
            or self._billed_tries[call_id] >= MOST_BILLED_FAILURES
            or not failure.is_transient
        ):
            self._given_up[call_id] = failure
        if failure.action == "stop":
            self.state.stop(failure)
