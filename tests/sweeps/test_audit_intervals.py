"""What an audit's figures rest on, and what they allow for."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from mtjudge.analysis.judges.self_preference import _spanning, _stretches
from support import THREE, grade_row, invoke, match_row


def jackknife_se(old, new, weights=None):
    """Of statsmodels' kappa, leaving out one question at a time. A question is a row."""

    def kappa(kept):
        table = stats.contingency.crosstab(old[kept].ravel(), new[kept].ravel()).count
        return cohens_kappa(table, wt=weights).kappa

    count = len(old)
    return np.std([kappa(np.arange(count) != n) for n in range(count)]) * (count - 1) ** 0.5


def test_agreement_and_kappa_have_intervals_over_questions(lab):
    dice = np.random.default_rng(0)
    old = dice.choice([0, 0.5, 1], (80, 4), p=[0.2, 0.2, 0.6])
    # The judges agree on whole questions, so 320 matches tell far less than 320 questions would.
    new = np.where(dice.random((80, 1)) < 0.6, old, dice.choice([0, 0.5, 1], (80, 4)))
    lab.take(
        [
            match_row(n, "a", "bc"[m % 2], said[n, m], judge=judge, turn=1 + m // 2)
            for judge, said in (("old", old), ("new", new))
            for n, m in np.ndindex(80, 4)
        ]
    )

    def expected(turns):
        return stats.ttest_1samp((old == new)[:, turns].mean(axis=1), 0).confidence_interval()

    first, diff = lab.db.audit("agreement")[0], lab.db.diff_judges("old", "new")[0]
    assert (first["kind_a"], first["ties"], first["questions"]) == ("verdicts", True, 80)
    for row, ends, turns in ((first, "ci", 2), (first, "overall", 4), (diff, "agreement", 4)):
        found = row[f"{ends}_low"], row[f"{ends}_high"]
        assert found == pytest.approx(expected(slice(turns)), abs=1e-5)
    for row, turns in ((first, 2), (diff, 4)):
        half = stats.t.ppf(0.975, 79) * jackknife_se(old[:, :turns], new[:, :turns])
        assert row["kappa_high"] - row["kappa"] == pytest.approx(half, rel=0.03)


def test_the_summary_comes_first_and_sets_the_judge_beside_the_people(lab):
    vote = {"model_a": "a", "model_b": "b", "turn": 1}
    votes = [
        vote | {"question_id": n, "judge": voter, "winner": "model_b" if n < cut else "model_a"}
        for voter, cut in (("team_1", 2), ("team_2", 4))
        for n in range(20)
    ]
    lab.take([match_row(n, "a", "b") for n in range(20)])
    lab.take(votes)
    # These are t-intervals of 34 in 40 and 18 in 20, over 20 questions.
    assert invoke("audit", "agreement").stdout.splitlines()[0] == (
        "With ties left out, j agrees with team 85% of the time (70% to 100%, on 20 questions), and"
        " the voters in team agree with each other 90% of the time (76% to 100%, on 20 questions)."
    )


def test_judges_with_different_rubrics_are_not_compared(lab):
    polite = {"name": "polite", "model": "sim-openai/judge", "rubric": "Is it polite?"}
    kin = {"model": THREE[0], "meta": {"family": "acme"}}
    judges = ["sim-openai/judge", "sim-openai/judge2", polite | {"meta": kin["meta"]}]
    lab.run(models=[kin, *THREE[1:]], judges=judges)
    rows = lab.db.audit("agreement")
    assert {(r["rater_a"], r["rater_b"]) for r in rows} == {("judge (grades)", "judge2 (grades)")}
    assert "rubrics differ: judge and polite, judge2 and polite." in (
        invoke("audit", "agreement").stdout
    )
    assert not lab.db.audit("self-preference", judge="polite")
    said = invoke("diff-judges", "judge", "polite").stdout
    assert ("different rubrics" in said, "kappa" in said) == (True, False)


def test_a_wider_spread_is_no_self_preference(lab):
    dice = np.random.default_rng(0)
    quality = dice.normal([[0.7], [-0.3], [-0.6]], 0.7, (3, 80))
    noise, is_own = dice.normal(0, 0.4, (3, 3, 80)), np.array([[1], [0], [0]])
    grades = {
        "claude-3": quality + noise[0],
        "gpt-4-wide": 1.8 * (quality + noise[1]),
        "gpt-4-partial": quality + noise[2] + 0.5 * is_own,
    }
    models = "gpt-4", "llama-2", "gemma-2"
    lab.take(
        [
            grade_row(n, int(np.clip(round(5.5 + own[m, n]), 1, 10)), judge, model=models[m])
            for judge, own in grades.items()
            for m, n in np.ndindex(3, 80)
        ]
    )
    rows = lab.db.audit("self-preference")
    assert {row["judge"].split()[0]: (row["flagged"], row["spread"]) for row in rows} == {
        "gpt-4-wide": (False, pytest.approx(1.8, abs=0.2)),
        "gpt-4-partial": (True, pytest.approx(1, abs=0.1)),
    }


def test_a_spread_that_meets_the_top_of_the_scale_is_no_self_preference(lab):
    """The family comes second. Both it and the best model get 10, which closes the gap."""
    quality = np.random.default_rng(0).normal([[8], [9], [7], [6]], 0.4, (4, 80))
    noise = np.random.default_rng(1).normal(0, 0.5, (3, 4, 80))
    grades = {
        "claude-3": quality + noise[0],
        "gpt-4-wide": 5.5 + 2.2 * (quality + noise[1] - 5.5),
        "gpt-4-sharp": 5.5 + 2.2 * (quality - 5.5) + noise[2],
        "gpt-4-partial": quality + noise[1] + np.eye(4, 1),
    }
    models = "gpt-4", "llama-2", "gemma-2", "vicuna"
    lab.take(
        [
            grade_row(n, int(np.clip(round(own[m, n]), 1, 10)), judge, model=models[m])
            for judge, own in grades.items()
            for m, n in np.ndindex(4, 80)
        ]
    )
    rows = lab.db.audit("self-preference")
    assert [row["judge"] for row in rows if row["flagged"]] == ["gpt-4-partial (grades)"]


def test_the_summary_does_not_open_with_a_judge_against_its_own_grades(lab):
    lab.take([match_row(n, "a", "b", judge=j) for j in "jk" for n in range(20 if j == "j" else 5)])
    lab.take([grade_row(n, 9 - m, model="ab"[m]) for m in (0, 1) for n in range(20)])
    assert " agrees with k " in invoke("audit", "agreement").stdout.splitlines()[0]


def test_fewer_ties_are_no_self_preference(lab):
    seen = np.random.default_rng(0).normal(0.8, 1, (200, 1)) + np.array([0, 0, 1.5])
    said = (np.sign(seen) * (abs(seen) > [1, 0, 1]) + 1) / 2
    lab.take(
        [
            match_row(n, "gpt-4", "llama-2", said[n, j], judge=judge)
            for j, judge in enumerate(("claude-3", "gpt-4-decisive", "gpt-4-partial"))
            for n in range(200)
        ]
    )
    flagged = {row["judge"]: row["flagged"] for row in lab.db.audit("self-preference")}
    assert flagged == {"gpt-4-decisive": False, "gpt-4-partial": True}


def test_a_diff_says_which_sure_differences_changed(lab):
    wobble = np.random.default_rng(0).permuted(np.tile([-1, 0, 0, 1], (2, 4, 10)), axis=2)
    old, new = np.array([[8, 6, 5, 5], [8, 5, 5, 6]])[:, :, None] + wobble
    lab.take(
        [
            grade_row(n, int(grades[m, n]), judge, model="abcd"[m])
            for judge, grades in (("old", old), ("new", new))
            for m, n in np.ndindex(4, 40)
        ]
    )
    rows = lab.db.diff_judges("old", "new")
    changes = {(c["model"], c["over"]): c for row in rows for c in row["sure_changes"]}
    assert {pair: each["change"] for pair, each in changes.items()} == {
        ("b", "c"): "lost",
        ("b", "d"): "reversed",
        ("d", "c"): "gained",
    }
    paired = stats.ttest_rel(new[3], new[2]).confidence_interval()
    gained = changes["d", "c"]
    assert (gained["new_low"], gained["new_high"]) == pytest.approx(paired, abs=1e-4)
    half = stats.t.ppf(0.975, 39) * jackknife_se(old.T, new.T, "quadratic")
    assert rows[0]["kappa_high"] - rows[0]["kappa"] == pytest.approx(half, rel=0.05)
    said = invoke("diff-judges", "old", "new").stdout
    assert "old was sure of 5 differences between models, and new is sure of 3 of those." in said
    assert "no longer sure" in said


def flagged_share(grade, trials=300):
    """Run the audit's stretches on 80 questions. The family, the first model, really is better."""
    dice, flags = np.random.default_rng(0), []
    for _ in range(trials):
        quality = dice.normal([[0.9], [-0.3], [-0.6]], 0.8, (3, 80))
        noise = dice.normal(0, 0.5, (2, 3, 80))
        both = np.clip(np.round([grade(quality, noise[0]), quality + noise[1]]) + 5, 1, 10)
        sides = [s - s.mean(axis=(1, 2), keepdims=True) for s in (both[:, :1], both[:, 1:])]
        moments = np.cov(np.concatenate(sides, axis=1).reshape(2, -1), bias=True)
        stretches, error = _stretches(*moments.diagonal(), moments[0, 1], 240)
        its, others = both[:, 0] - both[:, 1:].mean(axis=1)
        rows = []
        for stretch in stretches:
            gaps = its - stretch * others
            delta, half = gaps.mean(), 1.99 * gaps.std(ddof=1) / 80**0.5
            ends = {"ci_low": delta - half, "ci_high": delta + half}
            rows.append({"delta": delta, "old_value": stretch * others.mean()} | ends)
        flags.append(_spanning(rows, error)["flagged"])
    return np.mean(flags)


def test_over_seeded_trials_spread_is_seldom_flagged_and_a_preference_is_found():
    assert flagged_share(lambda quality, noise: 1.8 * (quality + noise)) <= 0.06
    assert flagged_share(lambda quality, noise: 1.8 * quality + noise) <= 0.06
    assert flagged_share(lambda quality, noise: quality + noise + np.eye(3, 1)) > 0.95
