"""How AgentBench's database tasks are played and scored.

Nothing is kept between steps. The table is rebuilt from the statements that went through, so a run
can resume anywhere, and a score can be worked out again for free.
"""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import JsonValue

from mtjudge.benches.agentbench import COMMIT, EXECUTE, READ
from mtjudge.checks.sqlite_process import ERROR, play
from mtjudge.config.columns import as_text
from mtjudge.config.definitions import Question
from mtjudge.judging.reading import Reading, graded
from mtjudge.judging.tool_calls import Called
from mtjudge.judging.traces import calls_in
from mtjudge.providers.values import Answer

VALUE: JsonValue = {"category": "{category}", "expected": "{reference}", "table": "{table}"}
_AS_ZERO = {"", "none", "null", "undefined", "nan", "inf", "-inf", "infinity", "-infinity"}
_TOLERANCE = 0.01


class Task(NamedTuple):
    is_read: bool
    expected: list[str]
    table: dict[str, Any]


def task_in(value: Any) -> Task:
    try:
        return Task(value["category"] == READ, json.loads(value["expected"]), value["table"])
    except (TypeError, KeyError, ValueError):
        raise ValueError("is not one of AgentBench's database tasks") from None


def run(question: Question, earlier: Sequence[dict[str, Any]], arguments: dict[str, Any]) -> str:
    """Return the result of a statement that follows the `earlier` messages."""
    if not isinstance(query := _given(arguments, "query"), str):
        return f"{ERROR}'query' must be the text of one statement."
    table: Any = question.meta["table"]
    try:
        return play(table, [*_statements(_effective_calls(earlier)), query])[0][-1]
    except TimeoutError as error:
        return f"{ERROR}{error}"


def check(answer: str, task: Task) -> Reading:
    details = json.loads(answer.details) if isinstance(answer, Answer) else {}
    if details.get("protocol") == "text":
        return Reading("unparsed", "no_verdict", "the answer was not given through tools")
    calls = _effective_calls(details.get("messages", ()))
    before = [*takewhile(lambda call: call.name != COMMIT, calls)]
    if len(before) == len(calls):
        return graded(False, "no answer was committed")
    if task.is_read:
        given = _argument(calls[len(before)], "answers")
        values = [*map(as_text, given if isinstance(given, list) else [given])]
        is_right = given is not None and same_values(values, task.expected)
        expected = "" if is_right else f", and not {as_text([*task.expected])}"
        return graded(is_right, f"the answer is {as_text(given)[:200] or 'missing'}{expected}")
    try:
        is_right = play(task.table, _statements(before))[1] in task.expected
    except OSError as error:
        return Reading("failed", "exception", str(error))
    return graded(is_right, f"on SQLite, the table is {'' if is_right else 'not '}as expected")


def same_values(given: Sequence[str], expected: Sequence[str]) -> bool:
    """Match numbers one to one, and anything else as sets."""
    ours, theirs = [*map(_plain, given or [""])], [*map(_plain, expected)]
    try:
        pairs = zip(sorted(map(float, ours)), sorted(map(float, theirs)), strict=False)
    except ValueError:
        return {*ours} == {*theirs}
    return len(ours) == len(theirs) and all(abs(a - b) <= _TOLERANCE for a, b in pairs)


def _plain(value: str) -> str:
    text = value.strip().strip("'\"")
    text = text[:-1] if text.endswith("%") else text.replace(",", "")
    return "0" if text.lower() in _AS_ZERO else text


def _effective_calls(messages: Sequence[dict[str, Any]]) -> list[Called]:
    """Leave out the calls that failed. Results follow their calls in order; ids may repeat."""
    kept: list[Called] = []
    waiting: list[Called] = []
    for message in messages:
        if message.get("role") != "tool":
            kept += waiting
            waiting = [*map(_called, calls_in(message))]
        elif waiting:
            call = waiting.pop(0)
            kept += [] if as_text(message.get("content")).startswith(ERROR) else [call]
    return kept + waiting


def _called(written: Any) -> Called:
    try:
        return Called(written["function"]["name"], as_text(written["function"]["arguments"]))
    except (TypeError, KeyError):  # An imported call may have any form.
        return Called("", None)


def _argument(call: Called, name: str) -> Any:
    try:
        return _given(json.loads(str(call.arguments)), name)
    except (ValueError, AttributeError, RecursionError):
        return None


def _given(arguments: dict[str, Any], name: str) -> Any:
    """AgentBench takes a call's one argument even where the model misspells its name."""
    return arguments.get(name, next(iter(arguments.values()), None))


def _statements(calls: Sequence[Called]) -> list[str]:
    queries = (_argument(call, "query") for call in calls if call.name == EXECUTE)
    return [query for query in queries if isinstance(query, str)]
