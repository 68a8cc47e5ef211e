"""Writes a run's replies and results, and knows which calls have been paid for.

The database is touched from one thread, in order and off the event loop. Writes gather here and go
in bulk, and every read first sends them ahead, so it sees all that came before it.
"""

import asyncio
import json
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import count
from typing import TypeVar

from mtjudge.judging.reading import Reading
from mtjudge.planning.bound_sweep import Answers, Call
from mtjudge.planning.plan import Plan
from mtjudge.providers.values import Reply
from mtjudge.store import earlier_runs
from mtjudge.store.earlier_runs import Billed
from mtjudge.store.keys import NOBODY, Conversation, ResultKey
from mtjudge.store.reader import Reader
from mtjudge.store.records import BatchRecord, ReplyRecord, ResultRecord, Sent, Unanswered, now
from mtjudge.store.writer import Writer
from mtjudge.timing import Timing

T = TypeVar("T")

CHARACTERS_KEPT = 24_000_000
"""So much of the latest answers stays in memory, for the calls that show them."""
_WRITES_BETWEEN_RELEASES = 20


class Recorder:
    def __init__(
        self,
        plan: Plan,
        run_id: int,
        reader: Reader,
        writer: Writer,
        thread: Executor,
        timing: Timing,
    ) -> None:
        self.run_id, self._sweep, self._billed = run_id, plan.sweep, plan.history.billed
        self._reader, self._writer, self._thread, self._timing = reader, writer, thread, timing
        self._replies: list[ReplyRecord] = []
        self._results: list[ResultRecord] = []
        self._stops: list[tuple[int, int, str, str]] = []
        self._unanswered: list[Unanswered] = []
        self._on_time = asyncio.Event()
        self._on_time.set()
        self._conversations: OrderedDict[Conversation, dict[int, str]] = OrderedDict()
        self._characters, self._writes = 0, count()
        self._attempts: dict[str, int] = {}
        """How often each call that may be billed again has been billed."""

    def maybe_billed(self, call_ids: Sequence[str]) -> dict[str, list[int]]:
        """Return the calls that are worth looking up, with the runs to look in."""
        return self._billed.find(call_ids)

    async def billed(self, runs_of: Mapping[str, Sequence[int]]) -> dict[str, Billed]:
        return await self.read(partial(earlier_runs.billed, runs_of=runs_of)) if runs_of else {}

    def ask_again(self, call_id: str, billed: Billed) -> None:
        """Note that a call that was billed is to be sent again."""
        self._attempts[call_id] = billed.attempts

    async def answers(self, keys: Iterable[ResultKey]) -> Answers:
        """Return the answers that these results' requests show."""
        found: dict[Conversation, dict[int, str]] = {}
        short = set()
        for key in keys:
            turn = self._sweep.last_turn_shown(key)
            for conversation in self._sweep.samples.conversations(key):
                found[conversation] = self._conversations.get(conversation, {})
                if turn and turn not in found[conversation]:
                    short.add(conversation)
        if short:
            found |= await self._after_flush(lambda: self._reader.answers(short))
        for conversation in short:
            self._remember(conversation, found[conversation])
        return found

    def add_reply(self, call_id: str, caller: int, reply: Reply, sent: Sent, seconds: float) -> int:
        """Return which attempt at the call it was."""
        self._replies.append(record := self._record(call_id, caller, reply, sent, seconds))
        return record.attempt

    def add_unanswered(self, call_id: str, caller: int, cause: str) -> None:
        self._unanswered.append(Unanswered(call_id, self.run_id, caller, now(), cause))

    async def close_batch(self, batch: BatchRecord, billed: Mapping[str, Reply]) -> None:
        for call_id, before in (await self.billed(self.maybe_billed(list(billed)))).items():
            self.ask_again(call_id, before)
        records = [
            self._record(call_id, batch.caller_id, reply, batch.calls[call_id], None)
            for call_id, reply in billed.items()
        ]
        await self.write(lambda writer: writer.close_batch(batch, records))

    async def read(self, query: Callable[[Reader], T]) -> T:
        return await self._after_flush(lambda: query(self._reader))

    async def write(self, change: Callable[[Writer], None]) -> None:
        await self._after_flush(lambda: change(self._writer))

    def add_result(
        self, call: Call, reading: Reading, reply: Reply | None, attempt: int | None
    ) -> None:
        key = call.key
        shown = self._sweep.samples.shown(key) if key.sample > 1 else [(NOBODY, 1)]
        digests = self._sweep.columns_digests.get(key.caller_id)
        may_be_cut_off = reply is not None and reply.may_be_cut_off
        record = ResultRecord(
            key=key,
            status=reading.status,
            cause=reading.cause,
            message=reading.message,
            text=reading.text,
            score=reading.score,
            choice=reading.choice,
            weight=reading.weight,
            truncated=may_be_cut_off if reading.truncated is None else reading.truncated,
            call_id=call.id or None,
            attempt=attempt,
            model_sample=shown[0][1],
            opponent_sample=shown[-1][1] if key.opponent_id else 1,
            details=reading.details,
            probability=reading.probability,
            columns_digest=digests[key.question_key] if digests else None,
            earlier_steps=call.earlier_steps or None,
        )
        self._results.append(record)
        if (answer := reading.answer) is not None:
            earlier = dict(enumerate(call.shown[0], 1)) if self._sweep.last_turn_shown(key) else {}
            [conversation] = self._sweep.samples.conversations(key)
            self._remember(conversation, earlier | {key.turn: answer})

    def add_stop(self, caller_id: int, cause: str, message: str) -> None:
        self._stops.append((self.run_id, caller_id, cause, message))

    async def caught_up(self) -> None:
        """Wait while a write is overdue, since what is unwritten is paid again after a crash."""
        await self._on_time.wait()

    async def keep_flushing(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            overdue = loop.call_later(self._timing.write_overdue, self._on_time.clear)
            next_at = loop.time() + self._timing.write_interval
            await self.flush()
            overdue.cancel()
            self._on_time.set()
            await asyncio.sleep(next_at - loop.time())

    async def flush(self) -> None:
        await self._after_flush(lambda: None)

    async def _after_flush(self, read: Callable[[], T]) -> T:
        rows = self._replies, self._results, self._stops, self._unanswered
        self._replies, self._results, self._stops, self._unanswered = [], [], [], []

        def work() -> T:
            if any(rows):
                self._writer.write(*rows)
                if next(self._writes) % _WRITES_BETWEEN_RELEASES == 0:
                    self._writer.release_cache()
            return read()

        # It is shielded, since cancelling whoever asked must not drop replies that were paid for.
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work)))

    def _record(
        self, call_id: str, caller: int, reply: Reply, sent: Sent, seconds: float | None
    ) -> ReplyRecord:
        attempt = self._attempts.pop(call_id, 0) + 1
        if reply.ending == "failed":
            self._attempts[call_id] = attempt
        self._billed.add(call_id, self.run_id)
        adaptations = json.dumps(sent.adaptations) if sent.adaptations else None
        ids = call_id, attempt, self.run_id, caller
        return ReplyRecord(*ids, now(), adaptations, sent.rough_tokens, seconds, reply)

    def _remember(self, key: Conversation, answers: dict[int, str]) -> None:
        before = self._conversations.pop(key, {})
        self._conversations[key] = after = before | answers
        self._characters += _size(after) - _size(before)
        while self._characters > CHARACTERS_KEPT:
            self._characters -= _size(self._conversations.popitem(last=False)[1])


def _size(answers: Mapping[int, str]) -> int:
    """Count each answer as a little longer, for the objects that hold it."""
    return sum(len(text) + len(getattr(text, "details", "")) + 400 for text in answers.values())
