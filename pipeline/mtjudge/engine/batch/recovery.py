"""Finds a batch again, even one whose id was never learned, and fetches what became of it."""

from collections.abc import Set
from datetime import UTC, timedelta

from mtjudge.providers.batches import Batch, BatchApi, Outcomes, RefusedError
from mtjudge.providers.values import Failure, Reply
from mtjudge.store.records import BatchRecord, now
from mtjudge.timing import Timing

_GRACE_BYTES_PER_SECOND = 1_000_000
_CLOCKS_MAY_DIFFER = timedelta(hours=6)
NEVER_CREATED = Failure("unavailable", "the batch was never created")
GIVEN_UP = Failure("unavailable", "the batch was given up")
_NO_LINE = Failure("unavailable", "its batch ended with no result for it")


class Recovery:
    def __init__(self, api: BatchApi, timing: Timing) -> None:
        self._api, self._listing_delay = api, timing.batch_listing_delay
        self._ruled_out: set[tuple[str, str]] = set()
        self._maybe_running: set[str] = set()
        self._validating: set[str] = set()

    def is_running(self, record: BatchRecord) -> bool:
        """Say whether the batch is running or, if its id is unknown, one that looks the same."""
        if record.provider_id:
            return record.provider_id not in self._validating
        return record.batch_key in self._maybe_running

    def note(self, batch: Batch) -> Batch:
        (self._validating.add if batch.validating else self._validating.discard)(batch.id)
        return batch

    async def look_up(
        self, record: BatchRecord, accounted_for: Set[str]
    ) -> tuple[BatchRecord, Outcomes | None]:
        """Return the record, with its id once that is sure, and the outcomes if it has ended."""
        if record.provider_id:
            batch = self.note(await self._api.get(record.provider_id))
            if not batch.ended:
                return record, None
            return record, _for_each_call(record, batch, await self._results(batch))
        grace = timedelta(seconds=self._listing_delay + record.size_bytes / _GRACE_BYTES_PER_SECOND)
        may_yet_appear = now() < record.submitted_at + grace
        self._maybe_running.discard(record.batch_key)
        for batch in await self._likely(record, accounted_for):
            if self._api.keeps_key:
                return await self.look_up(record._replace(provider_id=batch.id), accounted_for)
            if not batch.ended:
                may_yet_appear = True
                self._maybe_running.add(record.batch_key)
            elif (found := await self._results(batch)).keys() & record.calls:
                return record._replace(provider_id=batch.id), _for_each_call(record, batch, found)
            else:
                self._ruled_out.add((record.batch_key, batch.id))
        return record, None if may_yet_appear else dict.fromkeys(record.calls, NEVER_CREATED)

    async def _likely(self, record: BatchRecord, accounted_for: Set[str]) -> list[Batch]:
        earliest = (record.submitted_at - _CLOCKS_MAY_DIFFER).replace(tzinfo=UTC).timestamp()
        found = []
        async for batch in self._api.listed():
            if batch.created_at < earliest and self._api.lists_newest_first:
                break
            if self._api.keeps_key:
                found += [batch] if batch.key == record.batch_key else []
            elif batch.id not in accounted_for and batch.requests == len(record.calls):
                found += [] if (record.batch_key, batch.id) in self._ruled_out else [batch]
        return found

    async def _results(self, batch: Batch) -> Outcomes:
        """A call with no line is asked again, so a line that was paid for must not be missed."""
        found = await self._api.outcomes(batch)
        paid = sum(isinstance(each, Reply) or bool(each.billed) for each in found.values())
        if len(found) < (batch.requests or 0) and paid < batch.succeeded:
            raise RefusedError(Failure("malformed", "the batch's results are cut short"))
        return found


def _for_each_call(record: BatchRecord, batch: Batch, found: Outcomes) -> Outcomes:
    """The record has the calls in the order of their lines."""
    return {
        call_id: found.get(call_id, batch.faults.get(line) or batch.failure or _NO_LINE)
        for line, call_id in enumerate(record.calls, 1)
    }
