import random

import pytest

from mtjudge.checks import CHECKS
from mtjudge.checks.final_answer import final_answer
from support import read_jsonl

CHECK = CHECKS["gaia"]


def passes(reply, truth):
    return CHECK.test(reply, CHECK.prepare(truth)).score == 1


def test_the_scorer_cases_hold_with_a_marker_and_without(data):
    cases = read_jsonl(data / "gaia/scorer_cases.jsonl")
    for opening in "", "It is 9.\nFINAL ANSWER: ":
        given = [passes(opening + case["answer"], case["truth"]) for case in cases]
        assert given == [case["correct"] for case in cases]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("FINAL ANSWER: Mars\nNo.\nFINAL ANSWER: Earth\r\nI hope that helps.", "Earth"),
        ("So **FINAL ANSWER:** 42", "42"),
        ("**FINAL ANSWER: 42**", "42"),
        ("**Final answer**: **42**", "42"),
        ("FINAL ANSWER:\n\n42\nDone.", "42"),
        ("FINAL ANSWER: 42\nA note on my final answer: it is rounded.", "42"),
        ("It is 37.\nFINAL ANSWER:", ""),
        ("It is 37.", None),
    ],
)
def test_the_last_marker_gives_the_answer(reply, expected):
    assert final_answer(reply) == expected


def test_a_list_is_right_in_any_case_and_spacing_but_in_one_order():
    draw = random.Random(1)
    for _ in range(100):
        items = draw.sample(["oak", "sea lion", "St. Ives", "12", "4.5"], draw.randint(2, 5))
        assert passes(f"FINAL ANSWER: {' ; '.join(items).upper()}", ", ".join(items))
        assert not passes(f"FINAL ANSWER: {', '.join(items[::-1])}", ", ".join(items))
        assert not passes(f"FINAL ANSWER: {', '.join(items[1:])}", ", ".join(items))


def test_nothing_matches_a_truth_by_accident():
    assert not passes("FINAL ANSWER: many", "Infinity")
    with pytest.raises(ValueError, match="withheld"):
        CHECK.prepare("?")
