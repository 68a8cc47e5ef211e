"""How many calls are left and how large their prompts are, found without making any.

The work graph is walked as a run would walk it. A call is free where its reply is stored or its
request is repeated. Every new answer is taken to be usable, and to differ from the others.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from mtjudge.config.value_types import Params
from mtjudge.judging.method import FUTURE_ANSWER, NOTHING_TO_JUDGE
from mtjudge.planning.adaptive.tournament import Tournament, matches_left
from mtjudge.planning.bound_sweep import BoundSweep, Call
from mtjudge.planning.history import History
from mtjudge.planning.steps import leads_on, next_step, stored_results, tool_keys
from mtjudge.planning.work_graph import WorkGraph
from mtjudge.providers.tokens import rough_tokens
from mtjudge.providers.values import Answer, Message
from mtjudge.store import earlier_runs
from mtjudge.store.keys import Conversation, Lineup, ResultKey
from mtjudge.store.reader import Reader

_AT_ONCE, _TOKENS_AT_ONCE = 2000, 2_000_000
_SAMPLED_AT_LEAST = 100


@dataclass
class CallsLeft:
    """The calls that one model or judge has yet to make."""

    calls: float = 0
    verdicts: float = 0
    rough_tokens: float = 0
    """The size of the prompts, without the answers that are yet to come."""
    answers_shown: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By model, how many answers that are yet to come the prompts will hold."""
    params: Params = field(default_factory=dict)

    def scale(self, factor: float) -> None:
        self.calls *= factor
        self.verdicts *= factor
        self.rough_tokens *= factor
        for model in self.answers_shown:
            self.answers_shown[model] *= factor


class DryRun:
    def __init__(self, sweep: BoundSweep, history: History, reader: Reader) -> None:
        self._sweep, self._history, self._reader = sweep, history, reader
        self._graph = WorkGraph(history.grid)
        self._left = {caller: CallsLeft() for caller in sweep.callers}
        batches = (batch for own in history.batches.values() for batch in own)
        self._counted = {call_id for batch in batches for call_id in batch.calls}
        self._conversations = sweep.samples.conversations
        self._random = random.Random(0)
        self._unstored: defaultdict[Conversation, dict[int, str]] = defaultdict(dict)
        for record in history.supplied:
            if record.text is not None:
                self._unstored[self._conversations(record.key)[0]][record.key.turn] = Answer.of(
                    record.text, record.details
                )

    def count_calls(self, most_built: int) -> dict[int, CallsLeft]:
        """Build about so many of the models' requests, and of the judges'. The rest are alike."""
        judges = self._sweep.judge_ids
        models = [caller for caller in self._left if caller not in judges]
        for model in models:
            self._count_answers(model, max(_SAMPLED_AT_LEAST, most_built // len(models)))
        for judge in judges:
            if self._sweep.callers[judge].endpoint.api == "check":  # It makes no call.
                continue
            most = max(_SAMPLED_AT_LEAST, most_built // len(judges))
            keys, ready = self._graph.sample(judge, most)
            for start in range(0, len(keys), _AT_ONCE):
                self._build(keys[start : start + _AT_ONCE])
            self._left[judge].scale(ready / max(1, len(keys)))
        for tournament in self._sweep.tournaments:
            self._add_rounds(tournament)
        return self._left

    def _count_answers(self, model: int, most: int) -> None:
        share, taken, built = most / max(1, self._graph.left(model)), 0, 0
        while keys := self._graph.take(model, _AT_ONCE):
            chosen = {key for key in keys if self._random.random() < share}
            self._build([key for key in keys if key in chosen])
            for key in keys:
                if key not in chosen:
                    self._answer(key, _stand_in(key))
            taken, built = taken + len(keys), built + len(chosen)
        self._left[model].scale(taken / max(1, built))

    def _build(self, keys: list[ResultKey]) -> None:
        calls, tokens = [], 0
        for call in self._calls(keys):
            calls.append(call)
            if (tokens := tokens + call.rough_tokens) > _TOKENS_AT_ONCE:
                self._count_unless_stored(calls)
                calls, tokens = [], 0
        self._count_unless_stored(calls)

    def _count_unless_stored(self, calls: list[Call]) -> None:
        runs_of = self._history.billed.find([call.id for call in calls])
        billed = earlier_runs.billed(self._reader, runs_of) if runs_of else {}
        has_tools = any(self._sweep.callers[call.key.caller_id].tool_function for call in calls)
        results = stored_results(self._reader, runs_of) if runs_of and has_tools else {}
        following = []
        for call in calls:
            stored = billed[call.id].latest if call.id in billed else None
            reading = stored and self._sweep.read(call, stored.reply)
            if reading and reading.status in self._history.retry:
                reading = None
            reading = reading or NOTHING_TO_JUDGE.get(call.request.messages)
            caller, made = self._sweep.callers[call.key.caller_id], len(call.earlier_steps)
            goes_on = stored and reading and leads_on(caller, stored.reply, reading)
            if stored and goes_on and made + 1 < caller.max_steps:
                found = [results.get(key) for key in tool_keys(caller, call, stored.reply)]
                if None not in found:
                    following.append(next_step(caller, call, stored.reply, [*map(str, found)]))
                    continue
                reading, made = None, made + 1
            if not reading and call.id not in self._counted:
                self._counted.add(call.id)
                steps = self._history.usual_steps.get(caller.version.id, 1)
                self._count(call, max(1, steps - made))
            text = reading.answer if reading else _stand_in(call.id)
            if text is not None and not call.key.judge_id:
                self._answer(call.key, text)
        if following:
            self._count_unless_stored(following)

    def _add_rounds(self, tournament: Tournament) -> None:
        """Which pairs will meet is not known, so a few stand for all."""
        keys = []
        for _ in range(_SAMPLED_AT_LEAST):
            question = self._random.choice(tournament.question_keys)
            turn = self._random.choice(self._sweep.questions[question].asked_turns)
            pair = self._random.sample(tournament.model_ids, min(2, len(tournament.model_ids)))
            keys.append(ResultKey(question, turn, tournament.judge_id, *pair))
        keys = [key for key in keys if self._sweep.lineups.get(Lineup(*key[2:])) == ()]
        calls = list(self._calls(keys))
        samples = sum(len(self._sweep.samples.of_lineup(*key.model_ids)) for key in keys)
        orders = 1 if tournament.judge_id in self._sweep.one_order_judges else 2
        verdicts = orders * matches_left(self._reader, tournament) * samples / max(1, len(keys))
        for call in calls:
            self._count(call, verdicts / len(calls))

    def _calls(self, keys: list[ResultKey]) -> Iterator[Call]:
        needed, graph = {each for key in keys for each in self._conversations(key)}, self._graph
        old = {each for each in needed if graph.stored_ok[each[1]] or not graph.wanted[each[1]]}
        stored = self._reader.answers(old) if old else {}
        answers = {each: stored.get(each, {}) | self._unstored.get(each, {}) for each in needed}
        for key in keys:
            if not key.judge_id or all(key.turn in answers[c] for c in self._conversations(key)):
                yield self._sweep.call_for(key, answers)

    def _count(self, call: Call, weight: float) -> None:
        left, messages = self._left[call.key.caller_id], call.request.messages
        left.calls, left.params = left.calls + weight, call.request.params
        left.verdicts += weight * bool(call.key.opponent_id)
        left.rough_tokens += weight * call.rough_tokens
        for model, said in zip(call.key.model_ids, call.shown, strict=True):
            for text in (text for text in said if text.startswith(FUTURE_ANSWER)):
                times = weight * sum(message.text.count(text) for message in messages)
                left.answers_shown[model] += times
                left.rough_tokens -= times * rough_tokens((Message("user", text),))

    def _answer(self, key: ResultKey, text: str) -> None:
        self._unstored[self._conversations(key)[0]][key.turn] = text
        self._graph.answered(key)


def _stand_in(identity: object) -> str:
    """Return a text in place of a future answer. Two answers that share a call share it too."""
    return f"{FUTURE_ANSWER}{identity}\0"
