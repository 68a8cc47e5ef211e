"""The work that is left, and what becomes ready as answers come in. No I/O.

Judgments are many times the answers, so they are never listed ahead. An answer waits in each
judge's queue, and turns into its grade and verdicts only when that judge has room for them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

from mtjudge.config.definitions import Question
from mtjudge.judging.lineups import NOBODY, Lineup, Lineups


class Task(NamedTuple):
    """One result to get."""

    question: int
    turn: int
    lineup: Lineup

    @property
    def conversations(self) -> list[tuple[int, int]]:
        """The (question, model) pairs whose answers its request shows."""
        return [(self.question, model) for model in self.lineup.models]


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
        picks: Set[Task] | None = None,
    ) -> None:
        """Stored results with a status in `redo` go again. `picks` limits the judgments."""
        self._picks = picks
        self._questions = questions
        self._positions = {question: position for position, question in enumerate(questions)}
        self._lineups = _by_question(lineups, questions)
        self._judges = {lineup.judge for lineup in lineups} - {NOBODY}
        self._settled: defaultdict[tuple[int, int], set[Lineup]] = defaultdict(set)
        self._answered: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._queues: defaultdict[int, list[_Queued]] = defaultdict(list)
        self._current: dict[int, Iterator[Task]] = {}
        whole = {each: at for each, at in lineups.items() if picks is None or not each.judge}
        self.wanted = _count_wanted(whole, questions.values())
        self.wanted.update(pick.lineup.judge for pick in picks or ())
        self.stored_ok: Counter[int] = Counter()
        self.stored_unusable: Counter[int] = Counter()
        self._resume(stored, redo)

    def take(self, caller: int, most: int) -> list[Task]:
        """Hand out tasks that are ready. Each is handed out once."""
        tasks = list(islice(self._current.get(caller, ()), most))
        while len(tasks) < most and self._queues[caller]:
            self._current[caller] = self._expand(caller, heappop(self._queues[caller]))
            tasks += islice(self._current[caller], most - len(tasks))
        return tasks

    def take_about_another_question(self, caller: int, avoid: Collection[int]) -> list[Task]:
        """One task, out of turn, if there is any."""
        queue = self._queues[caller]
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
        self, stored: Iterable[tuple[int, int, int, int, int, str]], redo: Collection[str]
    ) -> None:
        for question, turn, judge, model, opponent, status in stored:
            wanted = self._lineups.get(question)
            lineup = wanted and wanted.get((judge, model, opponent))
            if lineup and status not in redo and self._is_picked(question, turn, lineup):
                self._settled[question, turn].add(lineup)
                (self.stored_ok if status == "ok" else self.stored_unusable)[lineup.caller] += 1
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
            lineup = wanted.get(ids)
            if lineup and lineup not in settled and self._is_picked(question, turn, lineup):
                yield Task(question, turn, lineup)

    def _is_picked(self, question: int, turn: int, lineup: Lineup) -> bool:
        return self._picks is None or not lineup.judge or (question, turn, lineup) in self._picks


def _by_question(
    lineups: Lineups, questions: Mapping[int, Question]
) -> dict[int, dict[tuple[int, ...], Lineup]]:
    """The lineups of each question, found by their ids. Questions share these tables."""

    def table(category: str | None) -> dict[tuple[int, ...], Lineup]:
        return {each: each for each, where in lineups.items() if not where or category in where}

    usual = table(None)
    special = {name: table(name) for name in {n for where in lineups.values() for n in where or ()}}
    return {key: special.get(question.category, usual) for key, question in questions.items()}


def _count_wanted(lineups: Lineups, questions: Iterable[Question]) -> Counter[int]:
    turns = Counter(question.category for question in questions for _ in question.asked_turns)
    all_turns = turns.total()
    wanted: Counter[int] = Counter()
    for lineup, where in lineups.items():
        wanted[lineup.caller] += sum(turns[category] for category in where) if where else all_turns
    return wanted
