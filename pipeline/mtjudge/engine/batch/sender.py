"""One model's or judge's calls by batch: gathered, handed in, and fetched as stored replies.

The dispatcher then finds those replies as it finds any other, so a batched call and a live one are
the same call.
"""

from collections import Counter
from datetime import UTC, datetime

from mtjudge.engine.batch.buffer import Line, Outbox
from mtjudge.engine.batch.recovery import NEVER_CREATED
from mtjudge.engine.batch.submissions import Parcels
from mtjudge.engine.budget import Account
from mtjudge.engine.caller_state import Standing
from mtjudge.engine.live.retries import MOST_ATTEMPTS
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Ledger
from mtjudge.planning.bound_sweep import Call
from mtjudge.planning.work_graph import Task
from mtjudge.providers import write_request
from mtjudge.providers.batches.values import Outcomes
from mtjudge.providers.caching import NO_MARKS
from mtjudge.providers.limits import rough_tokens
from mtjudge.providers.parameters import RAISED_CAP, Adaptations, adapted
from mtjudge.providers.prices import priced
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.records import BatchRecord, Sent

MOST_BATCHES_FOR_A_CALL = 6
_AT_ONCE = 1000


class Courier:
    def __init__(
        self, lane: Standing, parcels: Parcels, ledger: Ledger, monitor: Monitor, account: Account
    ) -> None:
        self._lane, self._parcels, self._outbox = lane, parcels, Outbox()
        self._ledger, self._monitor = ledger, monitor
        self._purse, self._worst_case = account.purse, account.worst_case
        self.failures: dict[str, Failure] = {}
        """Of the calls that this run has given up on."""
        self._waiting: dict[str, list[Task]] = {}
        self._tries: Counter[str] = Counter()
        self._costly_tries: Counter[str] = Counter()
        self._has_said_why_few = False
        for record in parcels.open.values():  # From earlier runs. They count against this budget.
            self._waiting |= {call_id: [] for call_id in record.calls}
            self._purse.hold(record.worst_usd, regardless=True)

    @property
    def calls_out(self) -> int:
        return sum(len(record.calls) for record in self._parcels.open.values())

    @property
    def is_busy(self) -> bool:
        return bool(self._parcels.open or (self._outbox.lines and not self._lane.closed))

    @property
    def can_be_left(self) -> bool:
        """Whether the provider has work of ours to get on with, if there is any."""
        return not self.is_busy or self._parcels.are_running

    def room(self) -> int:
        if self._lane.closed:
            return _AT_ONCE
        # Failures widen it, or else a model that refuses everything would take a day for two.
        most = self._worst_case.calls_at_once(batched=True) + len(self.failures)
        if len(self._waiting) + 1 > most and not self._has_said_why_few:
            self._has_said_why_few = True
            self._monitor.notice(
                f"{self._lane.caller.name}: under a budget, its batches stay small until its bills "
                "have shown that it keeps to its output cap."
            )
        return 0 if self._outbox.is_full else int(max(0, min(_AT_ONCE, most - len(self._waiting))))

    def carries(self, call: Call) -> bool:
        return call.id in self._waiting

    def join(self, call: Call) -> None:
        self._waiting[call.id].append(call.task)

    def gather(self, call: Call, extra: Adaptations) -> bool:
        """False if the budget has no room for it."""
        endpoint, messages = self._lane.endpoint, call.request.messages
        adaptations = self._lane.adaptations | extra
        params = adapted(call.request.params, adaptations)
        worst = self._worst_case.of(messages, params, batched=True) if self._purse.is_capped else 0
        if not self._purse.hold(worst):
            return False
        # Nothing is marked: a batch runs in any order, so each request might pay for the write.
        request = write_request(endpoint, messages, params, None if NO_MARKS in adaptations else ())
        text = self._parcels.api.line(call.id, request.body)
        self._outbox.add(call.id, Line(text, Sent(rough_tokens(messages), adaptations), worst))
        self._waiting[call.id] = [call.task]
        return True

    async def hand_in(self, all_of_it: bool) -> None:
        outbox = self._outbox
        while outbox.lines and (all_of_it or outbox.is_full) and not self._lane.closed:
            if outbox.queue_is_short and self._parcels.open:
                return
            match await self._parcels.submit(lines := outbox.next_batch()):
                case "sent":
                    outbox.remove(lines)
                case "too_many":
                    outbox.was_too_many(len(lines))
                case "later":
                    break
        if self._lane.closed:  # What will never be sent must not keep money from the others.
            self._purse.release(sum(line.worst_usd for line in outbox.lines.values()), 0)
            outbox.remove(outbox.lines)

    async def fetch(self) -> list[Task] | None:
        """The tasks whose batches have ended; None if none has."""
        freed = None
        async for record, outcomes in self._parcels.ended():
            await self._store(record, outcomes)
            for call_id, outcome in outcomes.items():
                if isinstance(outcome, Failure):
                    self._failed(call_id, outcome, record)
            tasks = (task for call_id in record.calls for task in self._waiting.pop(call_id, ()))
            freed = [*(freed or ()), *tasks]
        return freed

    async def _store(self, record: BatchRecord, outcomes: Outcomes) -> None:
        billed, at = {}, datetime.now(UTC)
        for call_id, outcome in outcomes.items():
            if reply := outcome if isinstance(outcome, Reply) else outcome.billed:
                billed[call_id] = priced(reply._replace(batched=True), self._lane.endpoint, at)
                self._monitor.billed(self._lane.caller, billed[call_id])
        await self._parcels.close(record, billed)
        unanswered = {
            call_id: outcome.cause
            for call_id, outcome in outcomes.items()
            if isinstance(outcome, Failure) and call_id not in billed and outcome.may_be_billed(0)
        }
        for call_id, cause in unanswered.items():
            self._ledger.note_unanswered(call_id, record.caller_id, cause)
        if self._purse.is_capped:
            sent = [(reply, record.calls[call_id]) for call_id, reply in billed.items()]
            spent = self._worst_case.charge_batch(sent, record.worst_usd, bool(unanswered))
            self._purse.release(record.worst_usd, spent)
        self._outbox.went_through(len(billed))

    def _failed(self, call_id: str, failure: Failure, record: BatchRecord) -> None:
        """Unless it goes in `failures`, the call is gathered again."""
        size = len(record.calls)
        if failure is NEVER_CREATED:
            return
        if failure.cause == "queue_full":
            self._outbox.queue_is_short = True
            self._outbox.was_too_many(size)
            if size == 1 and not self._parcels.open:  # Others have filled it.
                self._lane.stop(failure)
            return
        if failure.cause == "too_large" and size > 1:
            self._outbox.was_too_many(size)
            return
        sent_with = dict(record.calls[call_id].adaptations)
        extra = {RAISED_CAP: sent_with.pop(RAISED_CAP)} if RAISED_CAP in sent_with else {}
        if failure.parameter and self._lane.adapt(failure, sent_with, extra):
            return
        self._tries[call_id] += 1
        self._costly_tries[call_id] += failure.may_be_billed(0)
        is_used_up = (
            self._tries[call_id] >= MOST_BATCHES_FOR_A_CALL
            or self._costly_tries[call_id] >= MOST_ATTEMPTS["costly"]
        )
        if is_used_up or not failure.may_pass:
            self.failures[call_id] = failure
        if failure.action == "stop":
            self._lane.stop(failure)
