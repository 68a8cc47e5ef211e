"""The results that are left to get, and which become ready as answers come in. No I/O.

Judgments are many times the answers, so they are never listed ahead. An answer waits in each
judge's queue, and turns into its grade and verdicts only when that judge has room for them.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from heapq import heapify, heappop, heappush
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mtjudge.planning.result_grid import ResultGrid, State
from mtjudge.store.keys import NOBODY, ResultKey

_NOT_IN = np.iinfo(np.int32).max


class _Queued(NamedTuple):
    """These sort by question, so a run that is cut short has covered the same ones for all."""

    position: int
    turn: int
    question: int
    arrival: int
    column: int
    """The answer that a model is to give, or that a judge is to see."""


class WorkGraph:
    def __init__(self, grid: ResultGrid) -> None:
        self.open_questions = len(grid.questions)
        """Only the first so many questions are handed out."""
        self._grid, self._questions, self._left = grid, grid.questions, grid.left
        self._positions = {question: position for position, question in enumerate(grid.questions)}
        self._judges = {lineup.judge_id for lineup in grid.lineups} - {NOBODY}
        self._offered: defaultdict[int, deque[ResultKey]] = defaultdict(deque)
        self._arrivals = np.full((len(grid.turns), grid.is_answer.sum()), _NOT_IN, np.int32)
        """The order in which the answers came. Theirs are the first columns of the grid."""
        self._clock = count()
        self._queues: defaultdict[int, list[_Queued]] = defaultdict(list)
        self._current: dict[int, Iterator[ResultKey]] = {}
        self.wanted = grid.count()
        self.stored_ok, self.stored_unusable = grid.count(State.OK), grid.count(State.UNUSABLE)
        self._resume()

    def left(self, caller: int) -> int:
        """Return how many results a caller lacked when the graph was made."""
        return self.wanted[caller] - self.stored_ok[caller] - self.stored_unusable[caller]

    def has_ready(self, caller: int) -> bool:
        """Say whether a result that the caller lacked at first waits for no answer."""
        return any(any(self._expand(caller, queued)) for queued in self._queues[caller])

    def take(self, caller: int, most: int) -> list[ResultKey]:
        """Hand out results whose requests can be built now. Each is handed out once."""
        offered, queue, keys = self._offered[caller], self._queues[caller], list[ResultKey]()
        while len(keys) < most and offered and self._position(offered[0]) < self.open_questions:
            keys.append(offered.popleft())
        keys += islice(self._current.get(caller, ()), most - len(keys))
        while len(keys) < most and queue and queue[0].position < self.open_questions:
            self._current[caller] = self._expand(caller, heappop(queue))
            keys += islice(self._current[caller], most - len(keys))
        return keys

    def offer(self, keys: Iterable[ResultKey]) -> None:
        """Add results that are ready: picked ones, or ones that were handed out in vain."""
        for key in sorted(keys, key=lambda key: (self._position(key), key), reverse=True):
            self._offered[key.caller_id].appendleft(key)

    def left_by_question(self) -> list[int]:
        """Return about how many results each question lacks, in their order."""
        positions = [self._positions[question] for question, _ in self._grid.turns]
        return [int(left) for left in np.bincount(positions, self._grid.left.sum(1))]

    def sample(self, judge: int, most: int) -> tuple[list[ResultKey], int]:
        """Return a random few of a judge's results whose answers are in, and the number of all."""
        grid = self._grid
        is_in, (first, last) = self._arrivals != _NOT_IN, grid.answer_columns.T
        ready = is_in[:, first] & is_in[:, last] & self._left & (grid.callers == judge)
        chosen = found = np.flatnonzero(ready)
        if len(found) > most:
            # One is drawn from each stretch, so that long and short questions get their shares.
            steps = np.arange(most) + np.random.default_rng(0).random(most)
            chosen = found[np.unique((steps * len(found) / most).astype(int))]
        return list(grid.keys(np.unravel_index(chosen, ready.shape))), len(found)

    def take_about_another_question(self, caller: int, avoid: Collection[int]) -> list[ResultKey]:
        """Hand out one result out of turn, if there is any."""
        queue, offered = self._queues[caller], self._offered[caller]
        if key := next((key for key in offered if key.question_key not in avoid), None):
            offered.remove(key)
            return [key]
        keys: list[ResultKey] = []
        for index in reversed(range(len(queue))):
            if queue[index].question not in avoid and (
                keys := list(self._expand(caller, queue.pop(index)))
            ):
                self._current[caller] = iter([*self._current.get(caller, ()), *keys[1:]])
                break
        heapify(queue)
        return keys[:1]

    def answered(self, key: ResultKey) -> None:
        """Note that an answer is in, which makes its next turn and its judgments ready."""
        question, turn, grid = key.question_key, key.turn, self._grid
        position, column, arrival = self._position(key), grid.column_of[key[2:]], next(self._clock)
        self._arrivals[grid.row_of[question, turn], column] = arrival
        for judge in self._judges:
            heappush(self._queues[judge], _Queued(position, turn, question, arrival, column))
        asked = self._questions[question]
        if turn < len(asked.turns) and not asked.history:
            heappush(self._queues[key.model_id], _Queued(position, turn + 1, question, 0, column))

    def has_answers_for(self, key: ResultKey) -> bool:
        grid = self._grid
        cells = grid.row_of[key[:2]], grid.answer_columns[grid.column_of[key[2:]]]
        return bool(((self._arrivals[cells] != _NOT_IN) | (grid.states[cells] == State.OK)).all())

    @cached_property
    def _showing(self) -> Mapping[tuple[int, int], NDArray[np.intp]]:
        return _judgments_by_answer(self._grid)

    def _position(self, key: ResultKey) -> int:
        return self._positions[key.question_key]

    def _resume(self) -> None:
        grid = self._grid
        is_stored = grid.is_answer & (grid.states == State.OK)
        # An answer matters only while its question lacks something.
        unfinished = {grid.turns[row][0] for row in np.flatnonzero(self._left.any(1))}
        is_stored[[question not in unfinished for question, _ in grid.turns]] = False
        for key in grid.keys(is_stored.nonzero()):
            self.answered(key)
        for column in np.flatnonzero(grid.is_answer).tolist():
            queue = self._queues[grid.lineups[column].model_id]
            for question in unfinished:
                position, asked = self._positions[question], self._questions[question]
                # With a fixed history no turn waits for another.
                for turn in asked.asked_turns if asked.history else [1]:
                    heappush(queue, _Queued(position, turn, question, 0, column))

    def _expand(self, caller: int, queued: _Queued) -> Iterator[ResultKey]:
        _, turn, question, arrival, answer = queued
        grid, row = self._grid, self._grid.row_of[question, turn]
        columns = [answer]
        if caller in self._judges:
            # An answer meets only those that came before it, so that each pair comes up once.
            showing, others = self._showing[caller, answer]
            earlier = self._arrivals[row, others] <= arrival
            columns = showing[earlier & self._left[row, showing]].tolist()
        elif not self._left[row, answer]:
            return
        for column in columns:
            yield ResultKey(question, turn, *grid.lineups[column])


def _judgments_by_answer(grid: ResultGrid) -> Mapping[tuple[int, int], NDArray[np.intp]]:
    """For each judge and answer: the columns that show it, over those of the other answer in each.

    A grade has no other answer than its own. It comes first, and the orders of a match together.
    """
    found = defaultdict(list)
    for column, (first, last) in enumerate(grid.answer_columns.tolist()):
        if judge := grid.lineups[column].judge_id:
            for own, other in {(first, last), (last, first)}:
                found[judge, own].append((own != other, other, own != first, column))
    return defaultdict(
        lambda: np.empty((2, 0), np.intp),
        {key: np.array(sorted(each)).T[[3, 1]] for key, each in found.items()},
    )
