"""What each built-in check passes, fails and refuses, and how `{name}` is filled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtjudge.benches.question_file import DEFAULTS
from mtjudge.checks import CHECKS, expected_of
from mtjudge.config.definitions import JudgeDefinition, Question
from mtjudge.config.slots import filled

ROW = Question("1", "", ("Q?",), meta={"price": "$1.50", "words": ["red", "blue"], "gap": " "})


def outcome(check, value, answer):
    judge = JudgeDefinition(model="", check=check, value=value)
    reading = CHECKS[check].test(answer, expected_of(DEFAULTS, judge, ROW, 1))
    return reading.cause or reading.score


@pytest.mark.parametrize(
    ("check", "value", "answer", "expected"),
    [
        ("equals", "café", " cafe\u0301\n", 1),
        ("equals", "Paris", "paris", 0),
        ("equals", "{words}", "blue", 1),
        ("contains", "{words}", "blue", 0),
        ("contains", "{words}", "blue and red", 1),
        ("regex", r"^\p{Lu}\d{2,3}$", "É12", 1),
        ("regex", "costs {price}", "It costs $1.50.", 1),
        ("regex", "costs {price}", "It costs $1x50.", 0),
        ("number", "{price}", "It is 1.5 dollars.", 1),
        ("number", 1234.5, "$1,234.50, so 1234.5.", 1),
        ("number", "-5", "It is \u22125 degrees.", 1),
        ("number", "5", "It is -$5.", 0),
        ("number", "0.5", "About .5", 1),
        ("number", "42", "420", 0),
        ("number", "42", "No idea.", 0),
        ("number", "42", "17 + 25 = 42", "ambiguous"),
        ("number", "1.5", "1,5", "ambiguous"),
        ("number", "125", "0,125", "ambiguous"),
        ("json", "any", "[1]", 1),
        ("equals", "[]", "[]", 1),
        ("json", "any", "NaN", 0),
        pytest.param("json", "any", "[" * 100_000, 0, id="deep"),
        ("json", '{"a": 1, "b": 2}', '{"b": 2.0, "a": 1}', 1),
        ("json", {"a": 1}, '{"a": true}', 0),
    ],
)
def test_an_answer_is_graded(check, value, answer, expected):
    assert outcome(check, value, answer) == expected


@pytest.mark.parametrize(
    ("check", "value", "cause"),
    [
        ("contains", None, "has no reference"),
        ("contains", "x{gap}", "has no 'gap'"),
        ("contains", ["a", ""], "has a blank value"),
        ("regex", "(", "faulty pattern"),
        ("regex", "(?au)x", "has the faulty pattern .* flags are mutually incompatible"),
        ("regex", "(?V0)(?V1)x", "has the faulty pattern"),
        ("regex", "((a{999}){999}){999}", "counted repeats"),
        ("number", "3 or 4", "in place of one number"),
        ("json", "Some prose.", "in place of JSON"),
    ],
)
def test_what_cannot_be_compared_with_is_refused(check, value, cause):
    with pytest.raises(ValueError, match=cause):
        outcome(check, value, "")


@given(st.lists(st.sampled_from(["{", "}", "{a}", "{b}", '"', "\\", "\\1", "\n"])).map("".join))
def test_what_is_put_in_is_never_read_again(text):
    assert filled({"{a}": ["{a}", "<{a}|{b}>", "{b}"]}, {"a": text, "b": 2}) == {
        "{a}": [text, f"<{text}|2>", 2]
    }
