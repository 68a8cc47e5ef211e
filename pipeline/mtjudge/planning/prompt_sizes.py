"""The calls that are left and the size of their prompts, without making any."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from mtjudge.planning.adaptive.tournament import Tournament, matches_left
from mtjudge.planning.bound_sweep import Call, Job
from mtjudge.planning.history import recall
from mtjudge.planning.work_graph import Task
from mtjudge.providers.limits import rough_tokens
from mtjudge.store.keys import Lineup
from mtjudge.store.reader import Reader

_AT_ONCE = 2000
_SAMPLED_IN_ALL, _SAMPLED_AT_LEAST = 3000, 100


@dataclass
class Load:
    """One caller's."""

    calls: float = 0
    verdicts: float = 0
    rough_tokens: float = 0
    """Of all that is known of the prompts."""
    answers_shown: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By model, how many answers that are yet to come the prompts will hold."""
    example: Call | None = None


class Rehearsal:
    """Walks the graph as a run would, free wherever a reply is stored or a request is repeated.

    It takes every new answer to be usable, and to differ from the others.
    """

    def __init__(self, job: Job, reader: Reader, retry: Collection[str]) -> None:
        self._job, self._reader, self._retry = job, reader, retry
        self.history = recall(job, reader, retry)
        self.loads = {caller: Load() for caller in job.callers}
        batches = (batch for own in self.history.batches.values() for batch in own)
        self._counted = {call_id for batch in batches for call_id in batch.calls}
        self._dice = random.Random(0)
        self._unstored: defaultdict[tuple[int, int], dict[int, str]] = defaultdict(dict)
        for record in self.history.supplied:
            if record.text is not None:
                self._unstored[record.key.conversations[0]][record.key.turn] = record.text

    def play(self, roughly: bool) -> None:
        """`roughly` builds only a sample of a large caller's requests."""
        graph = self.history.graph
        most = max(_SAMPLED_AT_LEAST, _SAMPLED_IN_ALL // max(1, len(self.loads)))
        # The models come first, so each judge finds all their answers in.
        for caller, load in self.loads.items():
            left = graph.wanted[caller] - graph.stored_ok[caller] - graph.stored_unusable[caller]
            share, taken, built = min(1, most / max(1, left)) if roughly else 1, 0, 0
            while tasks := graph.take(caller, _AT_ONCE):
                chosen = {task for task in tasks if self._dice.random() < share}
                self._build([task for task in tasks if task in chosen])
                for task in tasks:
                    if not task.lineup.judge_id and task not in chosen:
                        self._answer(task, _to_come(task))
                taken, built = taken + len(tasks), built + len(chosen)
            _scale(load, taken / max(1, built))
        for tournament in self._job.tournaments:
            self._add_rounds(tournament)

    def _build(self, tasks: list[Task]) -> None:
        calls = list(self._calls(tasks))
        billed = [call.id for call in calls if call.id in self.history.attempts]
        replies = self._reader.replies(billed) if billed else {}
        for call in calls:
            reading = self._job.read(call, replies[call.id].reply) if call.id in replies else None
            if reading and reading.status in self._retry:
                reading = None
            if not reading and call.id not in self._counted:
                self._counted.add(call.id)
                self._count(call, 1)
            text = reading.text if reading else _to_come(call.task, call.id)
            if text and not call.task.lineup.judge_id:
                self._answer(call.task, text)

    def _add_rounds(self, tournament: Tournament) -> None:
        """Which pairs will meet is not known, so a few stand for all."""
        tasks = []
        for _ in range(_SAMPLED_AT_LEAST):
            key = self._dice.choice(tournament.question_keys)
            turn = self._dice.choice(self._job.questions[key].asked_turns)
            pair = self._dice.sample(tournament.model_ids, min(2, len(tournament.model_ids)))
            tasks.append(Task(key, turn, Lineup(tournament.judge_id, *pair)))
        calls = list(self._calls([t for t in tasks if self._job.lineups.get(t.lineup) == ()]))
        verdicts = 2 * matches_left(self._reader, tournament)
        for call in calls:
            self._count(call, verdicts / len(calls))

    def _calls(self, tasks: list[Task]) -> Iterator[Call]:
        keys, graph = {key for task in tasks for key in task.conversations}, self.history.graph
        old = {key for key in keys if graph.stored_ok[key[1]] or not graph.wanted[key[1]]}
        stored = self._reader.answers(old) if old else {}
        answers = {key: stored.get(key, {}) | self._unstored.get(key, {}) for key in keys}
        for task in tasks:
            if not task.lineup.judge_id or all(task.turn in answers[k] for k in task.conversations):
                yield self._job.call_for(task, answers)

    def _count(self, call: Call, weight: float) -> None:
        lineup = call.task.lineup
        load = self.loads[lineup.caller_id]
        load.calls, load.example = load.calls + weight, call
        load.verdicts += weight * bool(lineup.opponent_id)
        load.rough_tokens += weight * rough_tokens(call.request.messages)
        for model, said in zip(lineup[1 : 3 if lineup.opponent_id else 2], call.shown, strict=True):
            for text in (text for text in said if text.startswith(_TO_COME)):
                times = weight * sum(message.count(text) for _, message in call.request.messages)
                load.answers_shown[model] += times
                load.rough_tokens -= times * rough_tokens((("user", text),))

    def _answer(self, task: Task, text: str) -> None:
        self._unstored[task.question, task.lineup.model_id][task.turn] = text
        self.history.graph.answered(task.question, task.turn, task.lineup.model_id)


_TO_COME = "\0to come "


def _to_come(task: Task, call_id: str = "") -> str:
    """Stands in for an answer. Two that share a call are the same."""
    return f"{_TO_COME}{call_id or task}\0"


def _scale(load: Load, factor: float) -> None:
    load.calls *= factor
    load.verdicts *= factor
    load.rough_tokens *= factor
    for model in load.answers_shown:
        load.answers_shown[model] *= factor
