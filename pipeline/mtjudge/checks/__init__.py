"""Checks: grades of 1 or 0 that need no call. Each says why an answer fails."""

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn
from unicodedata import normalize

import regex
from pydantic import JsonValue

from mtjudge.benches.agentbench import ON_SQLITE
from mtjudge.benches.files.cells import written_list
from mtjudge.benches.gaia import MARKER, WITHHELD
from mtjudge.checks import agentbench
from mtjudge.checks.final_answer import final_answer, is_right
from mtjudge.config import slots
from mtjudge.config.columns import as_text, cell_of, columns_of
from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, Question
from mtjudge.errors import some
from mtjudge.judging.placeholders import is_blank
from mtjudge.judging.reading import Reading, graded
from mtjudge.judging.templates import at_turn, reference_for
from mtjudge.judging.tool_calls import Called, calls_made, differences, expected_calls

ANY_JSON, TOOL_CALL = "any", "tool-call"
CALLS_NOT_KEPT = Reading(
    "empty", "calls_not_kept", "the reply called a tool, but its calls were not kept"
)
VALUE_NAMES = "reference", "question"
"""A check's value may name these, beside the row's columns."""
PATTERN_SECONDS = 1
_MOST_REPEATS = 100_000
_LONGEST_QUOTE = 80
_DIGITS = re.compile(
    r"(?:(?<![\w)])[-\u2212][$€£]?)?(?:\d+|(?<![\w.])\.\d+)(?:[.,]\d+)*(?:[eE][-+]?\d+)?"
)
_NUMBER = re.compile(r"-?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+)?([eE][-+]?\d{1,4})?")


class Check(NamedTuple):
    prepare: Callable[[JsonValue], Any]
    """Make ready what answers are compared with, or raise ValueError with what is wrong with it."""
    test: Callable[[str, Any], Reading]
    value: JsonValue = "{reference}"
    """This serves where the judge has no `value`."""


def expected_of(
    bench: BenchDefaults, judge: JudgeDefinition, question: Question, turn: int
) -> object:
    """Return what the answer to a turn is compared with, or raise ValueError with the cause."""
    assert judge.check
    template = CHECKS[judge.check].value if judge.value is None else judge.value
    ours = _ours(bench, judge, question, turn)
    cells = {n: ours[n] if n in ours else cell_of(question, n) for n in slots.names_of(template)}
    for name in (name for name, cell in cells.items() if is_blank(cell, literally=True)):
        lack = "has no reference" if name == "reference" else f"has no '{name}'"
        raise ValueError(lack + " (to expect no call, write 'none')" * (judge.check == TOOL_CALL))
    # A cell that is only part of a pattern, such as a price, is meant as it stands.
    within = (lambda cell: regex.escape(as_text(cell))) if judge.check == "regex" else as_text
    return CHECKS[judge.check].prepare(slots.filled(template, cells, within))


def row_of(
    bench: BenchDefaults, judge: JudgeDefinition, question: Question, turn: int
) -> dict[str, JsonValue]:
    """Return the row that a check's function is given."""
    more: dict[str, JsonValue] = {"turn": turn, "context": [*question.context]}
    return columns_of(question) | more | _ours(bench, judge, question, turn)


def _ours(
    bench: BenchDefaults, judge: JudgeDefinition, question: Question, turn: int
) -> dict[str, JsonValue]:
    reference = at_turn(reference_for(bench, judge, question), turn)
    return {"reference": reference, "question": question.turns[turn - 1]}


def _quoted(*texts: str) -> str:
    return ", ".join(f"'{t[:_LONGEST_QUOTE]}{'...' * (len(t) > _LONGEST_QUOTE)}'" for t in texts)


def _plain(text: str) -> str:
    return normalize("NFC", text.replace("\r\n", "\n").strip())


def _texts(value: JsonValue) -> list[str]:
    """Blank text would be found in every answer."""
    listed = [part for part in slots.parts_of(value) if not isinstance(part, list)]
    if any(isinstance(part, dict) for part in listed):
        raise ValueError("has a mapping in place of text (in YAML, put quotes around braces)")
    if not listed or any(is_blank(part, literally=True) for part in listed):
        raise ValueError("has a blank value")
    return [_plain(as_text(part)) for part in listed]


def _entries(value: JsonValue) -> list[str]:
    """A sheet's cell can hold a list only by spelling it out."""
    written = written_list(value)
    return _texts(value if written is None else json.loads(json.dumps(written, default=str)))


def _equals(answer: str, texts: list[str]) -> Reading:
    if _plain(answer) in texts:
        return graded(True, f"the answer is {_quoted(_plain(answer))}")
    return graded(False, f"the answer is not {'one of ' * bool(texts[1:])}{_quoted(*texts)}")


def _contains(answer: str, texts: list[str]) -> Reading:
    if lacking := [text for text in texts if text not in _plain(answer)]:
        return graded(False, f"the answer lacks {_quoted(*lacking)}")
    return graded(True, f"the answer contains {_quoted(*texts)}")


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # The library writes out counted repeats, which would take all the memory.
    counts = re.findall(r"(\)?)\{(\d{1,12})", pattern)
    size = math.prod(max(1, int(count)) for is_group, count in counts if is_group)
    size *= max((int(count) for is_group, count in counts if not is_group), default=1) or 1
    if size > _MOST_REPEATS:
        raise ValueError(f"has a pattern with more than {_MOST_REPEATS:,} counted repeats")
    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, KeyError, RecursionError, OverflowError) as error:
        raise ValueError(f"has the faulty pattern {_quoted(pattern)} ({error})") from None


def _matches(answer: str, patterns: list[regex.Pattern[str]]) -> Reading:
    for each in patterns:
        try:
            if not each.search(_plain(answer), timeout=PATTERN_SECONDS, concurrent=True):
                return graded(False, f"the answer does not match {_quoted(each.pattern)}")
        except (TimeoutError, MemoryError):
            cause = f"the pattern {_quoted(each.pattern)} took more than {PATTERN_SECONDS} s"
            return Reading("failed", "runaway", cause)
    return graded(True, f"the answer matches {_quoted(*(each.pattern for each in patterns))}")


def _numbers_in(text: str) -> dict[Decimal | None, str]:
    """Return each distinct number, as it was written. None stands for one such as `1,5`."""
    found: dict[Decimal | None, str] = {}
    for written in _DIGITS.findall(text):
        plain = re.sub("[$€£]", "", written).replace("\u2212", "-")
        number = Decimal(plain.replace(",", "")) if _NUMBER.fullmatch(plain) else None
        found.setdefault(number, written)
    return found


def _one_number(value: JsonValue) -> Decimal:
    numbers = [*_numbers_in(as_text(value))]
    if len(numbers) != 1 or numbers[0] is None:
        raise ValueError(f"has {_quoted(as_text(value))} in place of one number, such as 1234.5")
    return numbers[0]


def _is_number(answer: str, expected: Decimal) -> Reading:
    if not (found := _numbers_in(answer)):
        return graded(False, f"the answer holds no number in digits, and should be {expected}")
    written = _quoted(*[*found.values()][:4])
    if len(found) > 1 or None in found:
        return Reading("unparsed", "ambiguous", f"the answer is not one clear number: {written}")
    if expected in found:
        return graded(True, f"the answer's number is {expected}")
    return graded(False, f"the answer's number is {written}, and not {expected}")


def _parsed(text: str) -> object:
    """Wrap each number, since Python takes True for 1."""

    def number(written: str) -> tuple[Decimal]:
        return (Decimal(written),)

    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is no number")

    try:
        return json.loads(text, parse_int=number, parse_float=number, parse_constant=refuse)
    except (RecursionError, ArithmeticError):
        raise ValueError("it is too deep or too large to read") from None


def _json(value: JsonValue) -> object:
    try:
        return ... if value == ANY_JSON else _parsed(as_text(value))
    except ValueError:
        raise ValueError(
            f"has {_quoted(as_text(value))} in place of JSON (for any JSON, set 'value: any')"
        ) from None


def _is_json(answer: str, expected: object) -> Reading:
    try:
        given = _parsed(answer)
    except ValueError as error:
        return graded(False, f"the answer is not JSON: {error}")
    if expected is ...:
        return graded(True, "the answer is JSON")
    is_same = given == expected
    return graded(
        is_same, f"the answer is {'the' if is_same else 'JSON, but not the'} expected value"
    )


def _calls_tools(answer: str, expected: list[Called]) -> Reading:
    if differing := differences(made := calls_made(answer), expected):
        return graded(False, differing)
    return graded(True, f"the answer calls {some([*map(str, made)]) or 'no tool'}")


def _truth(value: JsonValue) -> str:
    if (truth := ", ".join(_texts(value))) == WITHHELD:
        raise ValueError(f"has '{WITHHELD}' in place of its answer, which is withheld")
    return truth


def _is_final_answer(answer: str, truth: str) -> Reading:
    """An agent may well return the answer alone, with no marker."""
    what, given = "the final answer", final_answer(answer)
    if given is None:
        what, given = f"no line has '{MARKER}', and the whole reply", answer.strip()
    if is_right(given, truth):
        return graded(True, f"{what} is {_quoted(given)}")
    return graded(False, f"{what} is {_quoted(given)}, and not {_quoted(truth)}")


CHECKS = {
    "equals": Check(_texts, _equals),
    "contains": Check(_entries, _contains),
    "regex": Check(lambda value: [*map(_compiled, _texts(value))], _matches),
    "number": Check(_one_number, _is_number),
    "json": Check(_json, _is_json),
    TOOL_CALL: Check(expected_calls, _calls_tools),
    "gaia": Check(_truth, _is_final_answer),
    ON_SQLITE: Check(agentbench.task_in, agentbench.check, agentbench.VALUE),
}
