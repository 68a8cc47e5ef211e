"""One model's or judge's batches at the provider: none is sent twice, and none is forgotten."""

import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Literal

from mtjudge.display import counted
from mtjudge.engine.batch.buffer import Lines
from mtjudge.engine.batch.recovery import GIVEN_UP, Recovery
from mtjudge.engine.caller_state import CallerState
from mtjudge.engine.context import LOST_BATCH, RunContext
from mtjudge.engine.limits.health import patience_with
from mtjudge.engine.workers import http
from mtjudge.providers.batches import Outcomes, RefusedError
from mtjudge.providers.values import Failure, Reply
from mtjudge.store import earlier_runs
from mtjudge.store.records import BatchRecord, new_batch_key, now

_Fate = Literal["sent", "too_many", "queue_full", "later"]

RESULTS_KEPT = timedelta(days=30)
_SUBMITTING = "submitting"
# After a refused key or an outage the results are still there, so those are no sign of loss.
_SIGNS_OF_LOSS = ("not_found", "rejected", "malformed")


class Submissions:
    def __init__(self, context: RunContext, state: CallerState) -> None:
        self._context, self._state = context, state
        self._recorder, self._monitor = context.recorder, context.monitor
        wire, earlier = state.caller.wire, context.plan.history.batches.get(state.id, [])
        assert wire.batch_api
        send = partial(http.exchange, context.session)
        if login := context.logins.get(state.id):
            send = partial(login.exchange, send)
        self.api = wire.batch_api(wire, partial(send, wire))
        self.open = {record.batch_key: record for record in earlier}
        self._recovery = Recovery(self.api, context.timing)
        self._has_answered = any(record.provider_id for record in earlier)
        self._has_polled = self._cannot_delete = False
        self._failing_since: dict[str, float] = {}  # The key is a batch's, or _SUBMITTING.

    @property
    def are_running(self) -> bool:
        return bool(self.open) and all(map(self._recovery.is_running, self.open.values()))

    async def submit(self, lines: Lines) -> _Fate:
        """Submit a batch. If its fate is unknown it counts as sent, and stays open until known."""
        key = new_batch_key(self._state.caller.wire.vendor)
        try:
            body, upload_id = await self.api.prepare([line.text for line in lines.values()], key)
            await self._record(record := self._new_record(key, lines, upload_id))
            if self._state.is_closed:
                await self.close(record, {})
                return "later"
            batch = self._recovery.note(await self.api.create(body))
            await self._record(record._replace(provider_id=batch.id))
        except RefusedError as refusal:
            return await self._not_confirmed(key, len(lines), refusal.failure)
        self._answered(_SUBMITTING)
        name = self._state.caller.name
        self._monitor.notice(f"{name}: sent a batch of {counted(len(lines), 'call')}.")
        return "sent"

    async def ended(self) -> AsyncIterator[tuple[BatchRecord, Outcomes]]:
        if not self._has_polled:
            self._has_polled = True
            await self._delete_earlier_uploads()
        accounted_for = await self._recorder.read(earlier_runs.batch_ids)
        for known in list(self.open.values()):
            try:
                record, outcomes = await self._recovery.look_up(known, accounted_for)
                self._answered(known.batch_key)
            except RefusedError as refusal:
                record, outcomes = known, self._unreachable(known, refusal.failure)
            if record.provider_id != known.provider_id:
                await self._record(record)
                self._answered(_SUBMITTING)
            if outcomes is not None:
                yield record, outcomes

    async def close(self, record: BatchRecord, billed: Mapping[str, Reply]) -> None:
        await self._recorder.close_batch(record, billed)
        del self.open[record.batch_key]
        if record.upload_id:
            await self._delete_upload(record.batch_key, record.upload_id)

    async def _delete_earlier_uploads(self) -> None:
        """An earlier run may have failed to delete a file, or been killed before it could."""
        which = {"callers": list(self._state.caller.lineage), "since": now() - RESULTS_KEPT}
        for key, upload_id in await self._recorder.read(
            lambda reader: list(reader.rows("batches.uploads_to_delete", **which))
        ):
            await self._delete_upload(key, upload_id)

    async def _delete_upload(self, key: str, upload_id: str) -> None:
        if self._cannot_delete:
            return
        try:
            await self.api.delete_upload(upload_id)
        except RefusedError as refusal:
            self._cannot_delete = True
            self._monitor.notice(
                f"{self._state.caller.name}: the uploaded file {upload_id} could not be deleted. "
                f"No result is lost, and the next run tries again: {refusal.failure.message}"
            )
        else:
            await self._recorder.write(lambda writer: writer.forget_upload(key))

    def _new_record(self, key: str, lines: Lines, upload_id: str | None) -> BatchRecord:
        return BatchRecord(
            key,
            self._recorder.run_id,
            self._state.id,
            submitted_at=now(),
            provider_id=None,
            size_bytes=sum(len(line.text) for line in lines.values()),
            worst_usd=sum(line.worst_usd for line in lines.values()),
            calls={call_id: line.sent for call_id, line in lines.items()},
            upload_id=upload_id,
        )

    async def _record(self, record: BatchRecord) -> None:
        await self._recorder.write(lambda writer: writer.put_batch(record))
        self.open[record.batch_key] = record

    async def _not_confirmed(self, key: str, size: int, failure: Failure) -> _Fate:
        if key in self.open and not _may_have_gone_through(failure):
            await self.close(self.open[key], {})
        if key not in self.open and size > 1 and failure.action == "fail":
            return "too_many"  # It may be too large, however that is worded.
        if failure.action == "wait" and self.open:
            return "later"  # Our own batches fill the queue, and may do so for a day.
        if failure.cause == "queue_full" and size > 1:
            return "queue_full"
        if key in self.open:  # Whatever the server advises, looking for it is safe.
            failure = replace(failure, should_retry=None)
        if not self._is_worth_waiting(_SUBMITTING, failure):
            self._state.stop(failure)
        return "sent" if key in self.open else "later"

    def _unreachable(self, record: BatchRecord, failure: Failure) -> Outcomes | None:
        """A batch stays open in the database unless it is given up, so it is not sent again."""
        if self._is_worth_waiting(record.batch_key, failure):
            return None
        is_lost = failure.cause in _SIGNS_OF_LOSS
        is_unwanted = (
            LOST_BATCH in self._context.options.retry and record.run_id != self._recorder.run_id
        )
        if is_lost and (is_unwanted or now() > record.submitted_at + RESULTS_KEPT):
            return dict.fromkeys(record.calls, GIVEN_UP)
        name = record.provider_id or "of unknown id"
        message = f"the batch {name} is out of reach: {failure.message}"
        self._state.stop(Failure("lost_batch" if is_lost else failure.cause, message))
        del self.open[record.batch_key]
        return None

    def _answered(self, what: str) -> None:
        self._has_answered = True
        self._failing_since.pop(what, None)

    def _is_worth_waiting(self, what: str, failure: Failure) -> bool:
        name, seconds = self._state.caller.name, time.monotonic()
        self._monitor.log.info(
            "batch_trouble", name=name, cause=failure.cause, message=failure.message
        )
        if not failure.is_transient:
            return False
        stated, timing = self._context.plan.sweep.spec.patience, self._context.timing
        patience = patience_with(failure, stated, self._has_answered, timing)
        if not self._failing_since:
            self._monitor.notice(
                f"{name}: the batch API fails, and is tried for up to "
                f"{timedelta(seconds=round(patience))}: {failure.message}"
            )
        return seconds - self._failing_since.setdefault(what, seconds) < patience


def _may_have_gone_through(failure: Failure) -> bool:
    """Go by the cause alone, since a server that says not to try again may have done it."""
    never_connected = failure.cause == "connection" and failure.busy
    is_unclear = failure.cause in ("unavailable", "connection", "timeout", "malformed")
    return is_unclear and not never_connected
