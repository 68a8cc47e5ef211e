"""How many calls are left, without making any."""

from collections import Counter, defaultdict

from mtjudge.engine.graph import Task
from mtjudge.engine.history import History
from mtjudge.engine.job import Job
from mtjudge.store.reader import Reader

_BATCH = 2000


def calls_left(job: Job, history: History, reader: Reader) -> Counter[int]:
    """By caller, if every new answer is usable and differs from the others."""
    rehearsal = _Rehearsal(job, history, reader)
    # The models come first, so each judge finds all their answers in.
    for caller in job.callers:
        while tasks := history.graph.take(caller, _BATCH):
            rehearsal.play(tasks)
    return rehearsal.calls


class _Rehearsal:
    """Walks the graph as a run would, free wherever a reply is stored or a request is repeated."""

    def __init__(self, job: Job, history: History, reader: Reader) -> None:
        self._job, self._history, self._reader = job, history, reader
        self.calls: Counter[int] = Counter()
        self._counted: set[str] = set()
        self._unstored: defaultdict[tuple[int, int], dict[int, str]] = defaultdict(dict)
        for record in history.supplied:
            if record.text is not None:
                self._unstored[record.question_key, record.model_id][record.turn] = record.text

    def play(self, tasks: list[Task]) -> None:
        stored_answers = self._reader.answers({key for task in tasks for key in task.conversations})
        answers = {key: own | self._unstored.get(key, {}) for key, own in stored_answers.items()}
        calls = [self._job.call_for(task, answers) for task in tasks]
        replies = self._reader.replies([c.id for c in calls if c.id in self._history.attempts])
        for call in calls:
            question, turn, lineup = call.task
            if call.id not in replies and call.id not in self._counted:
                self._counted.add(call.id)
                self.calls[lineup.caller] += 1
            if lineup.judge:
                continue
            # An answer that is yet to come stands in as its call's id.
            stored = replies.get(call.id)
            if text := self._job.read(call, stored.reply).text if stored else call.id:
                self._unstored[question, lineup.model][turn] = text
                self._history.graph.answered(question, turn, lineup.model)
