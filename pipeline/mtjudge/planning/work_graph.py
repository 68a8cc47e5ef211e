"""The results that are left to get, and which become ready as answers come in. No I/O.

Judgments are many times the answers, so they are never listed ahead. An answer waits in each
judge's queue, and turns into its grade and verdicts only when that judge has room for them.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np

from mtjudge.planning.result_grid import ResultGrid, State
from mtjudge.store.keys import NOBODY, ResultKey

_PICKS = -1


class _Queued(NamedTuple):
    """These sort by question, so a run that is cut short has covered the same ones for all."""

    position: int
    turn: int
    question: int
    arrival: int = 0
    """In a judge's queue, which of the answers to this turn it is, or else _PICKS."""


class WorkGraph:
    def __init__(self, grid: ResultGrid) -> None:
        self.open_questions = len(grid.questions)
        """Only the first so many questions are handed out."""
        self._grid, self._questions, self._left = grid, grid.questions, grid.left
        self._positions = {question: position for position, question in enumerate(grid.questions)}
        self._judges = {lineup.judge_id for lineup in grid.lineups} - {NOBODY}
        self._offered: defaultdict[int, deque[ResultKey]] = defaultdict(deque)
        self._answered: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._queues: defaultdict[int, list[_Queued]] = defaultdict(list)
        self._current: dict[int, Iterator[ResultKey]] = {}
        self.wanted = grid.count()
        self.stored_ok, self.stored_unusable = grid.count(State.OK), grid.count(State.UNUSABLE)
        self._resume()

    def left(self, caller: int) -> int:
        """Return how many results a caller lacked when the graph was made."""
        return self.wanted[caller] - self.stored_ok[caller] - self.stored_unusable[caller]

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
        place = {id_: n for n, id_ in enumerate({NOBODY}.union(*grid.lineups))}
        is_in = np.zeros((len(grid.turns), len(place)), bool)
        is_in[:, place[NOBODY]] = True
        for turn, models in self._answered.items():
            is_in[grid.row_of[turn], [place[model] for model in models]] = True
        ready = is_in[:, [place[lineup.model_id] for lineup in grid.lineups]]
        ready &= is_in[:, [place[lineup.opponent_id] for lineup in grid.lineups]]
        ready = (ready | grid.picked) & self._left & (grid.callers == judge)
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
        question, turn = key.question_key, key.turn
        position, arrivals = self._positions[question], self._answered[question, turn]
        for judge in self._judges:
            heappush(self._queues[judge], _Queued(position, turn, question, len(arrivals)))
        arrivals.append(key.model_id)
        asked = self._questions[question]
        if turn < len(asked.turns) and not asked.history:
            heappush(self._queues[key.model_id], _Queued(position, turn + 1, question))

    def _position(self, key: ResultKey) -> int:
        return self._positions[key.question_key]

    def _resume(self) -> None:
        grid = self._grid
        is_stored = grid.wanted & grid.is_answer & (grid.states == State.OK)
        # An answer matters only while its question lacks something.
        unfinished = {grid.turns[row][0] for row in np.flatnonzero(self._left.any(1))}
        is_stored[[question not in unfinished for question, _ in grid.turns]] = False
        for key in grid.keys(is_stored.nonzero()):
            self.answered(key)
        for judge in self._judges:
            for row in np.flatnonzero((self._left & grid.picked)[:, grid.callers == judge].any(1)):
                question, turn = grid.turns[row]
                queued = _Queued(self._positions[question], turn, question, _PICKS)
                heappush(self._queues[judge], queued)
        for model in self.wanted.keys() - self._judges:
            for question in unfinished:
                position, asked = self._positions[question], self._questions[question]
                # With a fixed history no turn waits for another.
                for turn in asked.asked_turns if asked.history else [1]:
                    heappush(self._queues[model], _Queued(position, turn, question))

    def _expand(self, caller: int, queued: _Queued) -> Iterator[ResultKey]:
        _, turn, question, arrival = queued
        grid, row = self._grid, self._grid.row_of[question, turn]
        # A pick is handed out as such, and not again for the answers that it shows.
        left = self._left[row] & (grid.picked[row] == (arrival == _PICKS))
        possible: list[tuple[int, int, int]]
        if arrival == _PICKS:
            possible = [grid.lineups[n] for n in np.flatnonzero(left & (grid.callers == caller))]
        elif caller in self._judges:
            # An answer meets only those that came before it, so that each pair comes up once.
            *earlier, model = self._answered[question, turn][: arrival + 1]
            possible = [(caller, model, NOBODY)]
            for other in earlier:
                possible += [(caller, model, other), (caller, other, model)]
        else:
            possible = [(NOBODY, caller, NOBODY)]
        for lineup in possible:
            if lineup in grid.column_of and left[grid.column_of[lineup]]:
                yield ResultKey(question, turn, *lineup)
