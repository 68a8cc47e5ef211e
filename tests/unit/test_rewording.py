"""Reading the rewriter's and the checker's replies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtjudge.analysis.probes.rewording import (
    is_near_copy,
    read_check,
    read_rewording,
    rewording_request,
)
from mtjudge.config.definitions import Question


def asking(*turns):
    return Question("7", "math", turns, ("42",), system="Be brief.", meta={"level": 2})


@given(st.lists(st.text("ab <>/\n{}é").map(str.strip).filter(bool), min_size=1, max_size=12))
def test_a_reply_in_the_form_of_the_request_changes_the_turns_and_nothing_else(turns):
    reply = f"Here you are:\n{rewording_request(asking(*turns))}\nAnything else?"
    assert read_rewording(asking(*["old"] * len(turns)), reply) == asking(*turns)


@pytest.mark.parametrize(
    "second", ["", "<turn_2>cut", "<turn_2> </turn_2>", "<turn_2>b</turn_2><turn_2>c</turn_2>"]
)
def test_a_turn_that_is_missing_cut_blank_or_repeated_spoils_the_rewording(second):
    assert read_rewording(asking("x", "y"), f"<turn_1>a</turn_1>{second}") is None


def test_the_checkers_last_verdict_counts():
    replies = ["[[same]]", "Not [[SAME]], but [[DIFFERENT]]", "They are the same.", ""]
    assert [*map(read_check, replies)] == [True, False, None, None]


@pytest.mark.parametrize(
    ("original", "reworded", "expected"),
    [
        ("Why is ice slippery?", "why is ICE slippery", True),
        ("Why is ice slippery?", "Please tell me: why is ice slippery?", True),
        ("Why is ice slippery?", "What makes ice so easy to slip on?", False),
        ("Why?", "Why", True),
        ("Why?", "Why is that?", False),
        ("为什么冬天的冰面总是很滑", "请问为什么冬天的冰面总是很滑", True),
        ("为什么冬天的冰面总是很滑", "冰在冬季容易打滑的原因是什么", False),
    ],
)
def test_one_turn_that_keeps_its_words_makes_a_near_copy(original, reworded, expected):
    assert is_near_copy(asking("Add them.", original), asking("Sum up.", reworded)) is expected
