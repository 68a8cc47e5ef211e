"""One model's or judge's calls by batch: gathered, handed in, and fetched as stored replies.

The dispatcher then finds those replies as it finds any other, so a batched call and a live one are
the same call.
"""

import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, islice
from typing import NamedTuple

from mtjudge.config.files import MEGABYTE
from mtjudge.display import counted
from mtjudge.engine.graph import Task
from mtjudge.engine.job import Call
from mtjudge.engine.lane import Lane
from mtjudge.engine.ledger import Ledger
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.parcels import NEVER_CREATED, Tracker
from mtjudge.engine.purse import Purse
from mtjudge.providers import write_request
from mtjudge.providers.batches import batch_api
from mtjudge.providers.batches.values import Outcomes, RefusedError, Send
from mtjudge.providers.caching import NO_MARKS
from mtjudge.providers.limits import rough_tokens
from mtjudge.providers.parameters import RAISED_CAP, Adaptations, adapted
from mtjudge.providers.prices import priced, worst_cost
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.reader import Reader
from mtjudge.store.records import BatchRecord, Sent, now

# Within both providers' limits, and small enough to hold in memory.
MOST_REQUESTS, MOST_BYTES = 50_000, 100 * MEGABYTE
MOST_BATCHES_FOR_A_CALL = 6
MOST_TROUBLES_IN_A_ROW = 120
RESULTS_KEPT = timedelta(days=30)
_AT_ONCE = 1000


class _Line(NamedTuple):
    text: bytes
    sent: Sent
    worst: float


class Courier:
    def __init__(
        self,
        lane: Lane,
        send: Send,
        ledger: Ledger,
        monitor: Monitor,
        purse: Purse,
        earlier: Sequence[BatchRecord],
        gives_up_lost: bool,
    ) -> None:
        """`earlier` are the batches that other runs left open. They count against this budget."""
        self._lane, self._ledger, self._monitor, self._purse = lane, ledger, monitor, purse
        self._api, self._gives_up_lost = batch_api(lane.endpoint, send), gives_up_lost
        self._tracker = Tracker(self._api, send)
        self.open = {record.batch_key: record for record in earlier}
        self.failures: dict[str, Failure] = {}
        """Of the calls that this run has given up on."""
        self._waiting: dict[str, list[Task]] = {id_: [] for r in earlier for id_ in r.calls}
        self._gathered: dict[str, _Line] = {}
        self._tries: Counter[str] = Counter()
        self._most, self._bytes, self._one_at_a_time = MOST_REQUESTS, 0, False
        self._troubles = 0
        for record in earlier:
            purse.hold(record.worst_usd, regardless=True)

    @property
    def is_busy(self) -> bool:
        return bool(self.open or (self._gathered and not self._lane.closed))

    def room(self) -> int:
        return 0 if self._is_full and not self._lane.closed else _AT_ONCE

    def joins(self, call: Call) -> bool:
        """Whether it is in a batch already, which it then waits for."""
        if call.id in self._waiting:
            self._waiting[call.id].append(call.task)
        return call.id in self._waiting

    def gather(self, call: Call, extra: Adaptations) -> bool:
        """False if the budget has no room for it."""
        endpoint, messages = self._lane.endpoint, call.request.messages
        params = adapted(call.request.params, adaptations := self._lane.adaptations | extra)
        worst = worst_cost(endpoint, messages, params, True) if self._purse.is_capped else 0
        if not self._purse.hold(worst):
            return False
        # Nothing is marked: a batch runs in any order, so each request might pay for the write.
        request = write_request(endpoint, messages, params, None if NO_MARKS in adaptations else ())
        text = self._api.line(call.id, request.body)
        self._gathered[call.id] = _Line(text, Sent(rough_tokens(messages), adaptations), worst)
        self._waiting[call.id], self._bytes = [call.task], self._bytes + len(text)
        return True

    async def hand_in(self, all_of_it: bool) -> None:
        while self._gathered and (all_of_it or self._is_full) and not self._lane.closed:
            if (self._one_at_a_time and self.open) or not await self._submit():
                return

    async def fetch(self) -> list[Task] | None:
        """The tasks whose batches have ended; None if none has."""
        freed, accounted_for = None, await self._ledger.read(Reader.batch_ids)
        for known in list(self.open.values()):
            try:
                record, outcomes = await self._tracker.look_up(known, accounted_for)
            except RefusedError as refusal:
                record, outcomes = known, self._unreachable(known, refusal.failure)
            if record.provider_id != known.provider_id:
                await self._record(record)
            if outcomes is not None:
                freed = [*(freed or ()), *await self._close(record, outcomes)]
        return freed

    @property
    def _is_full(self) -> bool:
        return len(self._gathered) >= self._most or self._bytes >= MOST_BYTES

    async def _submit(self) -> bool:
        """False if it is better tried later."""
        sizes = accumulate(len(line.text) for line in islice(self._gathered.values(), self._most))
        lines = dict(islice(self._gathered.items(), max(1, sum(n <= MOST_BYTES for n in sizes))))
        key, size, record = secrets.token_hex(16), sum(len(x.text) for x in lines.values()), None
        try:
            body = await self._api.prepare([line.text for line in lines.values()], key)
            record = BatchRecord(
                key,
                self._ledger.run_id,
                self._lane.caller.version.id,
                now(),
                None,
                size,
                sum(line.worst for line in lines.values()),
                {call_id: line.sent for call_id, line in lines.items()},
            )
            await self._record(record)
            await self._record(record._replace(provider_id=(await self._api.create(body)).id))
            self._monitor.notice(
                f"{self._lane.caller.name}: sent a batch of {counted(len(lines), 'call')}."
            )
        except RefusedError as refusal:
            failure = refusal.failure
            # After any other failure the batch may exist, and stays open until that is known.
            if not record or not failure.may_pass or failure.cause == "throttled":
                if record:
                    await self._ledger.close_batch(self.open.pop(key), {})
                return self._refused(failure, len(lines))
            self._note_trouble(failure)
        for call_id in lines:
            del self._gathered[call_id]
        self._bytes -= size
        return True

    def _refused(self, failure: Failure, size: int) -> bool:
        if size > 1 and failure.action == "fail":  # It may be too large, however that is worded.
            self._most = size // 2
            return True
        self._note_trouble(failure)
        return False

    def _note_trouble(self, failure: Failure) -> None:
        self._troubles += 1
        self._monitor.log.info("batch_trouble", cause=failure.cause, message=failure.message)
        if not failure.may_pass or self._troubles >= MOST_TROUBLES_IN_A_ROW:
            self._lane.stop(failure)

    def _unreachable(self, record: BatchRecord, failure: Failure) -> Outcomes | None:
        """Unless it is given up, it stays open in the database, so that it is not sent again."""
        self._troubles += 1
        if failure.may_pass and self._troubles < MOST_TROUBLES_IN_A_ROW:
            return None
        if self._gives_up_lost or now() > record.submitted_at + RESULTS_KEPT:
            return dict.fromkeys(record.calls, NEVER_CREATED)
        name = record.provider_id or "of unknown id"
        self._lane.stop(
            Failure("lost_batch", f"the batch {name} is out of reach: {failure.message}")
        )
        del self.open[record.batch_key]
        return None

    async def _record(self, record: BatchRecord) -> None:
        await self._ledger.write(lambda writer: writer.put_batch(record))
        self.open[record.batch_key] = record

    async def _close(self, record: BatchRecord, outcomes: Outcomes) -> list[Task]:
        billed, at = {}, datetime.now(UTC)
        for call_id, outcome in outcomes.items():
            if reply := outcome if isinstance(outcome, Reply) else outcome.billed:
                billed[call_id] = priced(reply._replace(batched=True), self._lane.endpoint, at)
                self._monitor.billed(self._lane.caller, billed[call_id])
            if isinstance(outcome, Failure):
                self._failed(call_id, outcome, record)
        await self._ledger.close_batch(record, billed)
        del self.open[record.batch_key]
        costs = [reply.cost_usd for reply in billed.values()]
        spent = record.worst_usd if None in costs else sum(filter(None, costs))
        self._purse.release(record.worst_usd, spent)
        self._troubles *= not billed
        return [task for call_id in record.calls for task in self._waiting.pop(call_id, ())]

    def _failed(self, call_id: str, failure: Failure, record: BatchRecord) -> None:
        """Unless it goes in `failures`, the call is gathered again."""
        if failure.cause in ("queue_full", "too_large") and len(record.calls) > 1:
            self._most = min(self._most, len(record.calls) // 2)
            self._one_at_a_time |= failure.cause == "queue_full"
            return
        sent_with = dict(record.calls[call_id].adaptations)
        extra = {RAISED_CAP: sent_with.pop(RAISED_CAP)} if RAISED_CAP in sent_with else {}
        if failure.parameter and self._lane.adapt(failure, sent_with, extra):
            return
        self._tries[call_id] += 1
        if not failure.may_pass or self._tries[call_id] >= MOST_BATCHES_FOR_A_CALL:
            self.failures[call_id] = failure
        if failure.action == "stop":
            self._lane.stop(failure)
