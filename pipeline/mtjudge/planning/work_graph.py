"""The results that are left to get, and which become ready as answers come in. No I/O.

Judgments are many times the answers, so they are never listed ahead. An answer waits in each
judge's queue, and turns into its grade and verdicts only when that judge has room for them.
"""

import copy
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

from mtjudge.config.definitions import Question
from mtjudge.planning.lineups import Lineups
from mtjudge.store.keys import NOBODY, Lineup, ResultKey


class _Queued(NamedTuple):
    """These sort by question, so a run that is cut short has covered the same ones for all."""

    position: int
    turn: int
    question: int
    arrival: int = 0
    """In a judge's queue, which of the answers to this turn it is."""


class WorkGraph:
    def __init__(
        self,
        questions: Mapping[int, Question],
        lineups: Lineups,
        stored: Iterable[tuple[ResultKey, str]],
        redo: Collection[str],
        picks: Set[ResultKey] = frozenset(),
    ) -> None:
        """Stored results with a status in `redo` go again. The answers for `picks` are stored."""
        self.open_questions = len(questions)
        """Only the first so many questions are handed out."""
        self._offered: defaultdict[int, deque[ResultKey]] = defaultdict(deque)
        self._questions = questions
        self._positions = {question: position for position, question in enumerate(questions)}
        self._lineups = _by_question(lineups, questions)
        self._judges = {lineup.judge_id for lineup in lineups} - {NOBODY}
        self._stored: defaultdict[tuple[int, int], set[Lineup]] = defaultdict(set)
        self._answered: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._queues: defaultdict[int, list[_Queued]] = defaultdict(list)
        self._current: dict[int, Iterator[ResultKey]] = {}
        self.wanted = _count_wanted(lineups, questions.values())
        self.wanted.update(pick.judge_id for pick in picks)
        self.stored_ok: Counter[int] = Counter()
        self.stored_unusable: Counter[int] = Counter()
        self._resume(stored, redo, picks)
        self.offer(p for p in picks if p.lineup not in self._stored[p.question_key, p.turn])

    def copy(self) -> "WorkGraph":
        """Return a graph that can be walked apart from this one, which must be unused so far."""
        twin = copy.copy(self)
        twin._offered = defaultdict(deque, {k: v.copy() for k, v in self._offered.items()})
        twin._answered = defaultdict(list, {k: v.copy() for k, v in self._answered.items()})
        twin._queues = defaultdict(list, {k: v.copy() for k, v in self._queues.items()})
        twin._current = {}
        return twin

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
        picked = Counter(key.question_key for keys in self._offered.values() for key in keys)
        return [
            picked[key]
            + sum(
                max(0, len(self._lineups[key]) - len(self._stored.get((key, turn), ())))
                for turn in question.asked_turns
            )
            for key, question in self._questions.items()
        ]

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

    def _resume(
        self, stored: Iterable[tuple[ResultKey, str]], redo: Collection[str], picks: Set[ResultKey]
    ) -> None:
        for key, status in stored:
            wanted = self._lineups.get(key.question_key, {})
            lineup = key.lineup if key in picks else wanted.get(key.lineup)
            if lineup and status not in redo:
                self._stored[key.question_key, key.turn].add(lineup)
                (self.stored_ok if status == "ok" else self.stored_unusable)[key.caller_id] += 1
                if status == "ok" and not key.judge_id:
                    self.answered(key)
        for model in self.wanted.keys() - self._judges:
            for position, (question, asked) in enumerate(self._questions.items()):
                # With a fixed history no turn waits for another.
                for turn in asked.asked_turns if asked.history else [1]:
                    heappush(self._queues[model], _Queued(position, turn, question))

    def _expand(self, caller: int, queued: _Queued) -> Iterator[ResultKey]:
        _, turn, question, arrival = queued
        if caller in self._judges:
            # An answer meets only those that came before it, so that each pair comes up once.
            *earlier, model = self._answered[question, turn][: arrival + 1]
            possible = [(caller, model, NOBODY)]
            for other in earlier:
                possible += [(caller, model, other), (caller, other, model)]
        else:
            possible = [(NOBODY, caller, NOBODY)]
        wanted, stored = self._lineups[question], self._stored.get((question, turn), ())
        for lineup in possible:
            if lineup in wanted and lineup not in stored:
                yield ResultKey(question, turn, *lineup)


def _by_question(
    lineups: Lineups, questions: Mapping[int, Question]
) -> dict[int, dict[tuple[int, ...], Lineup]]:
    """Return each question's lineups. Questions share these tables, and results their lineups."""

    def table(category: str | None) -> dict[tuple[int, ...], Lineup]:
        return {each: each for each, where in lineups.items() if where is None or category in where}

    usual = table(None)
    special = {name: table(name) for name in {n for where in lineups.values() for n in where or ()}}
    return {key: special.get(question.category, usual) for key, question in questions.items()}


def _count_wanted(lineups: Lineups, questions: Iterable[Question]) -> Counter[int]:
    turns = Counter(question.category for question in questions for _ in question.asked_turns)
    total = turns.total()
    wanted: Counter[int] = Counter()
    for (judge, model, _), where in lineups.items():
        wanted[judge or model] += total if where is None else sum(turns[name] for name in where)
    return wanted
