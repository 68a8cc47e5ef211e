"""The work that is left, and what becomes ready as answers come in. No I/O.

Judgments are many times the answers, so they are never listed ahead. An answer waits in each
judge's queue, and turns into its grade and verdicts only when that judge has room for them.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

from mtjudge.config.definitions import Question
from mtjudge.planning.lineups import Lineups
from mtjudge.store.keys import NOBODY, Lineup


class Task(NamedTuple):
    """One result to get."""

    question: int
    turn: int
    lineup: Lineup

    @property
    def conversations(self) -> list[tuple[int, int]]:
        """The (question, model) pairs whose answers its request shows."""
        return [
            (self.question, model) for model in self.lineup[1 : 3 if self.lineup.opponent_id else 2]
        ]


class _Queued(NamedTuple):
    """Ordered by question, so a run that is cut short has covered the same ones for all."""

    position: int
    turn: int
    question: int
    arrival: int = 0


class WorkGraph:
    def __init__(
        self,
        questions: Mapping[int, Question],
        lineups: Lineups,
        stored: Iterable[tuple[int, int, int, int, int, str]],
        redo: Collection[str],
        picks: Set[Task] = frozenset(),
    ) -> None:
        """Stored results with a status in `redo` go again. The answers for `picks` are stored."""
        self.horizon = len(questions)
        """Only the questions before this position are handed out."""
        self._offered: defaultdict[int, deque[Task]] = defaultdict(deque)
        self._questions = questions
        self._positions = {question: position for position, question in enumerate(questions)}
        self._lineups = _by_question(lineups, questions)
        self._judges = {lineup.judge_id for lineup in lineups} - {NOBODY}
        self._settled: defaultdict[tuple[int, int], set[Lineup]] = defaultdict(set)
        self._answered: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._queues: defaultdict[int, list[_Queued]] = defaultdict(list)
        self._current: dict[int, Iterator[Task]] = {}
        self.wanted = _count_wanted(lineups, questions.values())
        self.wanted.update(pick.lineup.judge_id for pick in picks)
        self.stored_ok: Counter[int] = Counter()
        self.stored_unusable: Counter[int] = Counter()
        self._resume(stored, redo, picks)
        self.offer(p for p in picks if p.lineup not in self._settled.get((p.question, p.turn), ()))

    def take(self, caller: int, most: int) -> list[Task]:
        """Hand out tasks that are ready. Each is handed out once."""
        offered, queue, tasks = self._offered[caller], self._queues[caller], list[Task]()
        while len(tasks) < most and offered and self._positions[offered[0].question] < self.horizon:
            tasks.append(offered.popleft())
        tasks += islice(self._current.get(caller, ()), most - len(tasks))
        while len(tasks) < most and queue and queue[0].position < self.horizon:
            self._current[caller] = self._expand(caller, heappop(queue))
            tasks += islice(self._current[caller], most - len(tasks))
        return tasks

    def offer(self, tasks: Iterable[Task]) -> None:
        """Tasks that are ready: picked ones, or ones that were handed out and must go again."""
        for task in sorted(tasks, key=lambda t: (self._positions[t.question], t), reverse=True):
            self._offered[task.lineup.caller_id].appendleft(task)

    def left_by_question(self) -> list[int]:
        """About how many results each lacks, in their order."""
        picked = Counter(task.question for tasks in self._offered.values() for task in tasks)
        return [
            picked[key]
            + sum(
                max(0, len(self._lineups[key]) - len(self._settled.get((key, turn), ())))
                for turn in question.asked_turns
            )
            for key, question in self._questions.items()
        ]

    def take_about_another_question(self, caller: int, avoid: Collection[int]) -> list[Task]:
        """One task, out of turn, if there is any."""
        queue, offered = self._queues[caller], self._offered[caller]
        if task := next((task for task in offered if task.question not in avoid), None):
            offered.remove(task)
            return [task]
        for index in reversed(range(len(queue))):
            if queue[index].question not in avoid:
                tasks = list(self._expand(caller, queue.pop(index)))
                if tasks:
                    heapify(queue)
                    self._current[caller] = iter([*self._current.get(caller, ()), *tasks[1:]])
                    return tasks[:1]
        heapify(queue)
        return []

    def answered(self, question: int, turn: int, model: int) -> None:
        """An answer is in: its next turn and its judgments are now ready."""
        position, arrivals = self._positions[question], self._answered[question, turn]
        for judge in self._judges:
            heappush(self._queues[judge], _Queued(position, turn, question, len(arrivals)))
        arrivals.append(model)
        asked = self._questions[question]
        if turn < len(asked.turns) and not asked.history:
            heappush(self._queues[model], _Queued(position, turn + 1, question))

    def _resume(
        self,
        stored: Iterable[tuple[int, int, int, int, int, str]],
        redo: Collection[str],
        picks: Set[Task],
    ) -> None:
        for question, turn, judge, model, opponent, status in stored:
            wanted = self._lineups.get(question)
            lineup = wanted and wanted.get((judge, model, opponent))
            if picks and (pick := Task(question, turn, Lineup(judge, model, opponent))) in picks:
                lineup = pick.lineup
            if lineup and status not in redo:
                self._settled[question, turn].add(lineup)
                (self.stored_ok if status == "ok" else self.stored_unusable)[lineup.caller_id] += 1
                if status == "ok" and not judge:
                    self.answered(question, turn, model)
        for model in self.wanted.keys() - self._judges:
            for position, (key, asked) in enumerate(self._questions.items()):
                # With a fixed history no turn waits for another.
                for turn in asked.asked_turns if asked.history else [1]:
                    heappush(self._queues[model], _Queued(position, turn, key))

    def _expand(self, caller: int, queued: _Queued) -> Iterator[Task]:
        _, turn, question, arrival = queued
        if caller in self._judges:
            # Paired only with those that came before it, so that each pair comes up once.
            *earlier, model = self._answered[question, turn][: arrival + 1]
            possible = [(caller, model, NOBODY)]
            for other in earlier:
                possible += [(caller, model, other), (caller, other, model)]
        else:
            possible = [(NOBODY, caller, NOBODY)]
        wanted, settled = self._lineups[question], self._settled.get((question, turn), ())
        for ids in possible:
            if (lineup := wanted.get(ids)) and lineup not in settled:
                yield Task(question, turn, lineup)


def _by_question(
    lineups: Lineups, questions: Mapping[int, Question]
) -> dict[int, dict[tuple[int, ...], Lineup]]:
    """The lineups of each question, found by their ids. Questions share these tables."""

    def table(category: str | None) -> dict[tuple[int, ...], Lineup]:
        return {each: each for each, where in lineups.items() if where is None or category in where}

    usual = table(None)
    special = {name: table(name) for name in {n for where in lineups.values() for n in where or ()}}
    return {key: special.get(question.category, usual) for key, question in questions.items()}


def _count_wanted(lineups: Lineups, questions: Iterable[Question]) -> Counter[int]:
    turns = Counter(question.category for question in questions for _ in question.asked_turns)
    all_turns = turns.total()
    wanted: Counter[int] = Counter()
    for lineup, where in lineups.items():
        wanted[lineup.caller_id] += (
            all_turns if where is None else sum(turns[name] for name in where)
        )
    return wanted
