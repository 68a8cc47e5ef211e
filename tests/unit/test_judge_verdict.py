"""The verdict on a judge, over seeded trials in which longer answers really are better."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from mtjudge.analysis.judges.evidence import Pairs, against_votes, length_figures
from mtjudge.analysis.judges.verdict import decide


def row_of(**figures):
    usual = {"judge": "j", "qualifications": [], "replies": 100, "unread_replies": 0, "missing": 0}
    return defaultdict(lambda: None, usual | figures)


def trial(seed, votes=200, noise=0.7, length_bias=0, old_length_bias=0, silent_below=-np.inf):
    """Four models on 80 questions. Lengths and qualities correlate by 0.5."""
    rng = np.random.default_rng(seed)
    luck = rng.normal(size=(80, 4))
    quality = np.array([5, 5.7, 6.4, 7.1]) + 1.2 * luck
    length = 0.3 * luck + 0.52 * rng.normal(size=(80, 4))
    one, other = np.triu_indices(4, 1)
    lead, doublings = ((each[:, one] - each[:, other]).ravel() for each in (quality, length))

    def rater(noise, length_bias=0):
        seen = lead + length_bias * doublings + noise * rng.normal(size=480)
        return (1 + np.sign(seen) * (abs(seen) > 0.4)) / 2

    cast = (rater(0.7)[:, None] == [0, 0.5, 1]) * (rng.permutation(480) < votes)[:, None]
    points = np.column_stack([rater(0.7, old_length_bias), rater(noise, length_bias)])
    points[(np.minimum(quality[:, one], quality[:, other]) < silent_below).ravel(), 1] = np.nan
    ids = np.repeat(np.arange(80), 6), np.tile(one, 80), np.tile(other, 80)
    pairs = Pairs(*ids, doublings, cast.astype(int), points, np.isnan(points))
    old, new = (row_of(**against_votes(pairs, n), **length_figures(pairs, n)) for n in (0, 1))
    new |= {"replies": 480, "unread_replies": int(pairs.unread.sum())}
    return decide(new, old, 0.1)[0]


@pytest.mark.parametrize(
    ("judge", "verdicts", "least"),
    [
        ({}, ("as good", "better"), 28),
        ({"noise": 0}, ("as good", "better"), 37),
        ({"noise": 2.5}, ("worse", "too little evidence", "biased"), 40),
        ({"length_bias": 1.5}, ("biased",), 39),
        ({"length_bias": 1.5, "old_length_bias": 1.5}, ("biased",), 37),
        ({"old_length_bias": 1.5}, ("as good", "better"), 37),
        ({"length_bias": 1.5, "votes": 0}, ("biased",), 39),
        ({"noise": 0, "votes": 0}, ("no evidence",), 39),
        ({"noise": 0, "silent_below": 4}, ("often unread",), 40),
        ({"votes": 15}, ("too little evidence",), 35),
    ],
)
def test_planted_judges_get_their_verdicts_in_most_of_40_trials(judge, verdicts, least):
    found = Counter(trial(seed, **judge) for seed in range(40))
    assert sum(found[verdict] for verdict in verdicts) >= least, found


@pytest.mark.parametrize(
    ("on_votes", "on_the_set", "verdict"),
    [
        (None, (-0.05, 0.03), "as good"),
        (None, (-0.11, 0.2), "too little evidence"),
        ((-0.2, 0.2), (0.01, 0.1), "better"),
        ((-0.4, 0.1), (0.01, 0.1), "too little evidence"),
        ((0.01, 0.1), (-0.08, -0.01), "worse"),
    ],
)
def test_votes_and_a_qualification_are_weighed_together(on_votes, on_the_set, verdict):
    low, high = on_the_set
    qualified = {"difference": (low + high) / 2, "difference_low": low, "difference_high": high}
    row = row_of(qualifications=[row_of(**qualified, set_name="llmbar")])
    if on_votes:
        row |= {"votes": 50, "difference": np.mean(on_votes)}
        row["ci_low"], row["ci_high"] = on_votes
    assert decide(row, row_of(), 0.1)[0] == verdict


@pytest.mark.parametrize(
    ("fault", "verdict"), [("unread_replies", "often unread"), ("missing", "too little evidence")]
)
def test_a_clean_sample_of_the_bench_does_not_hide_a_fault_on_a_set(fault, verdict):
    better = {"difference": 0.2, "difference_low": 0.1, "difference_high": 0.3}
    row = row_of(qualifications=[row_of(**better, set_name="llmbar", **{fault: 10})])
    found, reason = decide(row, row_of(), 0.1)
    assert (found, " on llmbar " in reason) == (verdict, True)
