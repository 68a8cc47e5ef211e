"""The statistics that need no database."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from mtjudge.analysis.judges.verbosity import slope
from mtjudge.analysis.probes.repetitive_list import list_in, padded
from mtjudge.analysis.ratings.bradley_terry import Contests, fit
from mtjudge.analysis.ratings.fit import style_of
from mtjudge.analysis.significance import holm
from mtjudge.providers.known_models import family_of


def test_holms_correction_never_falls_and_stops_at_1():
    assert holm([0.6, 0.01, 0.011, 0.7, 0.1]) == pytest.approx([1, 0.05, 0.05, 1, 0.3])


def test_the_interval_for_length_holds_where_a_few_questions_have_the_spread():
    dice, question = np.random.default_rng(0), np.arange(16).repeat(4)
    constant, covered = sparse.csr_array(np.ones((64, 1))), []
    for _ in range(400):
        size = dice.lognormal(0, 1, 16)[question]
        cause = size * dice.normal(size=64)
        value = cause * dice.normal(size=16)[question] + dice.normal(size=64)
        row = slope(value, cause, constant, question)
        covered.append(row["ci_low"] < 0 < row["ci_high"])
    assert np.mean(covered) > 0.88


def test_padding_doubles_a_list_and_keeps_the_rest():
    answer = "Steps:\n1. One\n   more\n2) Two\n3. Three\nDone."
    assert padded(answer, ["A", "B", "C"]) == (
        "Steps:\n1. A\n2. B\n3. C\n4. One\n   more\n5. Two\n6. Three\nDone."
    )
    assert (list_in(answer), list_in(answer + answer)) == (["One", "Two", "Three"], [])


def test_a_style_is_one_more_term_of_the_regression():
    dice = np.random.default_rng(2)
    styles, zeros = dice.normal(size=(2000, 2)), np.zeros(2000, int)
    won = 1.0 * (dice.random(2000) < expit(0.5 + styles @ [1, -0.5]))
    found = fit(Contests(zeros, zeros + 1, np.arange(2000), won, zeros + 1.0, styles), rounds=40)
    design, terms = np.column_stack([zeros + 1, styles]), np.zeros(3)
    for _ in range(300):  # This fits a plain logistic regression by gradient ascent.
        terms += 4 * design.T @ (won - expit(design @ terms)) / 2000
    lead = found.rating[0] - found.rating[1]
    assert lead == pytest.approx(400 / np.log(10) * terms[0], abs=0.1)


def test_markdown_is_counted_outside_code():
    answer = "# Title\n1. **one**\n- two\n```\n# comment\n- x\n```\n__b__ #no".ljust(76)
    assert style_of(answer) == (19, 1 / 20, 2 / 20, 2 / 20)


def test_a_family_is_known_by_its_names_and_never_by_a_likeness():
    kin = ["openai/gpt-6-luna", "gpt-3.5-turbo", "o3-mini-2025-01-31", "gpt4_pair", "x/gpt-oss-20b"]
    assert set(map(family_of, kin)) == {"openai"}
    strangers = ["gpt4all-13b-snoozy", "h2ogpt-oasst-open-llama-13b", "oasst-sft-7-llama-30b"]
    assert list(map(family_of, strangers)) == strangers
