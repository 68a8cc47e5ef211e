"""Calls that are buffered for a batch, and how many of them a provider takes at once."""

from itertools import accumulate, islice
from typing import NamedTuple

from mtjudge.store.records import Sent

# This is within every provider's limit.
MOST_REQUESTS = 50_000


class Line(NamedTuple):
    text: bytes
    sent: Sent
    worst_usd: float


Lines = dict[str, Line]
"""Lines by their call's id."""


class Buffer:
    def __init__(self, most_bytes: int) -> None:
        self.lines: Lines = {}
        self.queue_is_short = False
        """Whether the provider's queue has been full. One batch then goes at a time."""
        self._most, self._most_bytes, self._bytes = MOST_REQUESTS, most_bytes, 0

    @property
    def is_full(self) -> bool:
        return len(self.lines) >= self._most or self._bytes >= self._most_bytes

    def add(self, call_id: str, line: Line) -> None:
        self.lines[call_id] = line
        self._bytes += len(line.text)

    def next_batch(self) -> Lines:
        sizes = accumulate(len(line.text) for line in islice(self.lines.values(), self._most))
        fitting = sum(size <= self._most_bytes for size in sizes)
        return dict(islice(self.lines.items(), max(1, fitting)))

    def remove(self, lines: Lines) -> None:
        for call_id in list(lines):
            self._bytes -= len(self.lines.pop(call_id).text)

    def was_too_many(self, calls: int) -> None:
        self._most = min(self._most, max(1, calls // 2))

    def met_a_full_queue(self, calls: int) -> None:
        self.queue_is_short = True
        self.was_too_many(calls)

    def went_through(self, calls: int) -> None:
        """Others may have filled the queue for a while, which must not keep our batches small."""
        if self.queue_is_short and calls >= self._most:
            self._most = min(2 * self._most, MOST_REQUESTS)
