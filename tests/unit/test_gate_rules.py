"""The gate's rule on drops. Every difference comes from the real SQL macro."""

import re

import numpy as np
import pytest

from gate_trials import differences, graded, pass_fail, skewed, steady, uneven, verdicts
from mtjudge.analysis.gate.rules import Limit, Paired, decide

ONE_TO_TEN = Limit(0.3, 9, 1)


def rule_on(changes, limit=ONE_TO_TEN, **sampling):
    new = np.array(changes, float).reshape(1, 1, -1)
    overall = differences(np.zeros_like(new), new, limit.span)[0]
    [decision] = decide([Paired(limit, overall, [], **sampling)], per_category=True)
    return decision.rules[0]


@pytest.mark.parametrize(
    ("changes", "limit", "outcome"),
    [
        ([0] * 10, ONE_TO_TEN, "pass"),
        ([2] * 9, ONE_TO_TEN, "inconclusive"),
        ([-5] * 3, ONE_TO_TEN, "fail"),
        ([-9], ONE_TO_TEN, "inconclusive"),
        # By the rule of three, 1 in 30 is ruled out by about 90 rows that all agree.
        ([0] * 85, Limit(1 / 30, 1, 1), "inconclusive"),
        ([0] * 90, Limit(1 / 30, 1, 1), "pass"),
    ],
)
def test_questions_that_all_agree(changes, limit, outcome):
    assert rule_on(changes, limit).outcome == outcome


def test_the_questions_that_it_asks_for_decide():
    rule = rule_on([1, -1] * 10, samples=2, noise=1.2)
    # (1.96 * 1.03 / 0.3)² is 45, and Student's t takes a few more.
    assert "About 28 more questions" in rule.why
    assert rule_on([1, -1] * 24).outcome == "pass"
    assert re.search(r"So would about \d+ samples, in place of 2", rule.why)
    assert "samples" not in rule_on([1, -1] * 10, samples=2, noise=0.3).why


def test_a_pass_on_few_questions_says_what_it_can_miss():
    # A drop of 0.6 may be 1 answer in 15 that loses 9. (14/15)^n is under 1% from 67 on.
    assert "Fewer than 67 questions can still miss a rare" in rule_on([0] * 66).why
    assert "rare" not in rule_on([0] * 67).why + rule_on([0] * 10, Limit(5, 9, 1)).why


def test_false_alarms_and_false_passes_are_rare():
    """The kinds are pooled, since a few trials of each cannot tell 3% from 5%."""
    kinds = [(graded, 40, 1), (uneven, 24, 3), (skewed, 80, 2), (pass_fail, 160, 1)]
    assert np.mean([verdicts(*kind, trials=150)["fail"] for kind in kinds]) <= 0.05
    assert np.mean([verdicts(*kind, trials=75, drop=2)["pass"] for kind in kinds]) <= 0.01


def test_an_unchanged_model_passes_on_enough_questions():
    assert verdicts(graded, 400, judges=1, trials=60)["pass"] >= 0.9


@pytest.mark.parametrize("draw", [steady, graded])
def test_a_category_of_two_that_falls_by_five_fails(draw):
    found = verdicts(draw, 16, judges=2, trials=100, first_category_drop=5)
    assert found["fail"] >= 0.9
    assert not found["pass"]


@pytest.mark.parametrize(("categories", "size"), [(1, 2), (8, 4)])
def test_a_drop_that_is_not_sure_has_an_interval_that_reaches_0_or_says_why(categories, size):
    new = np.zeros((1, 1, size))
    fallen, level = (differences(new, new - drop, 9)[0] for drop in (1, 0))
    parts = [fallen, *[level] * (categories - 1)]
    [decision] = decide([Paired(ONE_TO_TEN, level, parts)], per_category=True)
    found, why = decision.categories[0], decision.rules[1].why
    assert not found.is_sure_drop
    assert (found.ci_high < 0) == ("Corrected for the number" in why) == (categories > 1)


def test_a_large_fall_in_a_tiny_category_does_not_pass():
    new = np.zeros((1, 1, 200))
    overall = differences(new, new, 9)[0]
    tiny = differences(new[..., :1], new[..., :1] - 5, 9)[0] | {"part": "legal"}
    [decision] = decide([Paired(ONE_TO_TEN, overall, [tiny])], per_category=True)
    assert [rule.outcome for rule in decision.rules] == ["pass", "inconclusive"]
