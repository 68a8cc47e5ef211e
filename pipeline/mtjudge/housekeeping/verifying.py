"""Whether a stored grade or verdict is what its judge's stored text says."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from mtjudge.benches.conversations import replies_in
from mtjudge.checks import CHECKS, expected_of
from mtjudge.config.columns import columns_digest
from mtjudge.config.definitions import (
    FROM_LOGS,
    BenchDefinition,
    Imported,
    JudgeDefinition,
    Question,
)
from mtjudge.config.versions import Versions
from mtjudge.errors import InputError
from mtjudge.judging import Methods
from mtjudge.judging.imported_texts import from_logprobs, from_marks, stated_values
from mtjudge.judging.markers import Context
from mtjudge.judging.method import NOTHING_TO_JUDGE, Method, Shown
from mtjudge.judging.one_token import OneTokenVerdict
from mtjudge.judging.reading import Reading
from mtjudge.judging.requests import CallIds, Request
from mtjudge.providers.values import Answer, Reply
from mtjudge.store.keys import ResultKey

_ROUNDING = 1e-6
CAUSES = {
    "fastchat_parser": "FastChat's parser reads the stored value, but the default one does not",
    "no_value": "the result is a failure, with no value to check",
    "no_text": "the judge's text is not stored",
    "no_marker": "the imported text states no value in a known form",
    "no_probabilities": "the value rests on probabilities that were not imported",
    "own_function": "the check is a function of yours, which is not run",
    "too_slow": "the check ran out of time",
    "input_changed": "the stored question and answers are not those that the judge was given",
}


class Judgment(NamedTuple):
    """A stored grade or verdict, and all that it rests on."""

    key: ResultKey
    stored: Reading
    questions: Mapping[int, Question]
    """Its question in each version of the bench that has it, the latest first."""
    answers: Sequence[Mapping[int, str]]
    """Each model's answers by turn, in the order in which they were shown."""
    columns_digest: int | None
    call_id: str | None
    reply: Reply | None
    """If there is no call, this is the imported text."""
    imported_prompt: str | None


class Finding(NamedTuple):
    outcome: Literal["differs", "same", "unchecked"]
    cause: str | None = None
    read: Reading | None = None
    """This is set where it is not the stored value."""


class Verifier:
    def __init__(self, versions: Versions) -> None:
        self._versions = versions.by_id
        self._judges: dict[tuple[int, int], tuple[Methods, CallIds]] = {}

    def verify(self, judgment: Judgment) -> Finding:
        judge, stored = self._versions[judgment.key.judge_id].definition, judgment.stored
        # A failure may have a reply, from another model than was asked for or on a failed answer.
        has_reply = judgment.reply and (judgment.call_id or stored.status == "unparsed")
        if stored.status != "ok" and (stored.status == "failed" or not has_reply):
            return Finding("unchecked", "no_value")
        if isinstance(judge, Imported):
            return _of_unknown_judge(judge, self._bench(next(iter(judgment.questions))), judgment)
        assert isinstance(judge, JudgeDefinition)
        if judge.check:
            return self._of_check(judge, judgment)
        if judgment.call_id and not judgment.reply:
            return Finding("unchecked", "no_text")
        for method, request, shown, call_id in self._requests(judge, judgment):
            if judgment.call_id in (call_id, None):
                return _of_known_judge(method, request, shown, judgment)
        return Finding("unchecked", "input_changed")

    def _requests(
        self, judge: JudgeDefinition, judgment: Judgment
    ) -> Iterator[tuple[Method, Request, Shown, str]]:
        """Build the request and its call's id, as a run would on each version of the bench."""
        key = judgment.key
        models = [self._versions[id_].definition for id_ in key.model_ids]
        for bench_id, bench, question, shown in self._inputs(judgment):
            if (bench_id, key.judge_id) not in self._judges:
                ids = CallIds(self._versions[key.judge_id].name_in_calls, judge)
                self._judges[bench_id, key.judge_id] = Methods(bench.defaults, judge), ids
            methods, ids = self._judges[bench_id, key.judge_id]
            try:
                request = methods[len(shown)].request(question, shown, models)
            except (InputError, LookupError):  # This version lacks a prompt or a column.
                continue
            yield methods[len(shown)], request, shown, ids.of(request, key.sample)

    def _of_check(self, judge: JudgeDefinition, judgment: Judgment) -> Finding:
        if judge.check not in CHECKS or judge.source:
            return Finding("unchecked", "own_function")
        for _, bench, question, shown in self._inputs(judgment):
            if judgment.columns_digest in (None, columns_digest(question, judge.columns or ())):
                try:
                    expected = expected_of(bench.defaults, judge, question, judgment.key.turn)
                except ValueError:
                    continue
                read = CHECKS[judge.check].test(shown[0][-1], expected)
                if read.status == "failed":
                    return Finding("unchecked", "too_slow")
                return _compared(judgment.stored, read)
        return Finding("unchecked", "input_changed")

    def _bench(self, bench_id: int) -> BenchDefinition:
        bench = self._versions[bench_id].definition
        assert isinstance(bench, BenchDefinition)
        return bench

    def _inputs(self, judgment: Judgment) -> Iterator[tuple[int, BenchDefinition, Question, Shown]]:
        turn = judgment.key.turn
        for bench_id, question in judgment.questions.items():
            bench = self._bench(bench_id)
            if bench.source in FROM_LOGS:
                replies = [Answer.of(*each) for each in replies_in(question)[:turn]]
                yield bench_id, bench, question, [replies]
            elif all(turn in own for own in judgment.answers):
                shown = [question.conversation(own, turn) for own in judgment.answers]
                yield bench_id, bench, question, shown


def _of_known_judge(method: Method, request: Request, shown: Shown, judgment: Judgment) -> Finding:
    stored = judgment.stored
    if not judgment.reply:
        if read := NOTHING_TO_JUDGE.get(request.messages):
            return _compared(stored, read)
        return Finding("unchecked", "no_text")
    if not judgment.call_id:
        if method.judge.output == "logprobs" or isinstance(method, OneTokenVerdict):
            return Finding("unchecked", "no_probabilities")
        if stored.status != "ok":  # An export does not say whether the reply was cut off.
            return Finding("unchecked", "no_value")
    return _compared(stored, method.read(judgment.reply, request.messages, shown))


def _of_unknown_judge(judge: Imported, bench: BenchDefinition, judgment: Judgment) -> Finding:
    stored, text = judgment.stored, judgment.reply.content if judgment.reply else ""
    answers = [answer for own in judgment.answers for answer in own.values()]
    if stored.details:
        return _compared(stored, from_marks(stored.details))
    # A scorer of Inspect's that calls no model gives the answer as its explanation.
    if text.strip() in ("", *map(str.strip, answers)):
        return Finding("unchecked", "no_text" if stored.status == "ok" else "no_value")
    if weighed := from_logprobs(text, bench.defaults.labels):
        # FastChat's layout carries the text and the verdict, but not the probability.
        is_lost = stored.probability is None
        return _compared(stored, weighed._replace(probability=None) if is_lost else weighed)
    context = Context(answers, judgment.imported_prompt or "")
    asked = judge, text, context, bool(judgment.key.opponent_id)
    ours = stated_values(*asked, "default")
    if any(_is_same(stored, read) for read in ours) or not (ours or stored.status == "ok"):
        return Finding("same")
    nothing = [Reading("unparsed")]
    theirs = stated_values(*asked, "fastchat")
    if any(_is_same(stored, read) for read in theirs or nothing):
        return Finding("same", "fastchat_parser", (ours or nothing)[0])
    if ours or theirs:
        return Finding("differs", None, (ours or theirs)[0])
    return Finding("unchecked", "no_marker")


def _compared(stored: Reading, read: Reading) -> Finding:
    return Finding("same") if _is_same(stored, read) else Finding("differs", None, read)


def _is_same(stored: Reading, read: Reading) -> bool:
    """Two failures are the same, since neither counts in a figure."""
    numbers = (stored.score, read.score), (stored.probability, read.probability)
    return (
        (stored.choice, stored.weight) == (read.choice, read.weight)
        and all(a is b if a is None or b is None else abs(a - b) < _ROUNDING for a, b in numbers)
        and (not stored.details or _met(stored) == _met(read))
    )


def _met(reading: Reading) -> list[bool]:
    return [mark["met"] for mark in json.loads(reading.details or "[]")]


def in_words(reading: Reading) -> str:
    """Write out all of a value that is compared."""
    if reading.status != "ok":
        return reading.status
    more = [f"weight {reading.weight}"] if reading.weight not in (None, 1) else []
    more += [] if reading.probability is None else [f"probability {reading.probability:.10g}"]
    more += ["yes" if met else "no" for met in _met(reading)]
    value = reading.choice or f"{reading.score:.10g}"
    return f"{value} ({', '.join(more)})" if more else value
