"""A new judge on old work, and what it moved."""

import numpy as np
import pandas
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

import mtjudge
from mtjudge import InputError
from mtjudge.cli.options import Format
from mtjudge.cli.render.comparison import print_judge_diff
from support import THREE, answer_rows, error, grade_row, invoke, match_row, pair_row, write_jsonl


def rejudge(lab, judge="sim-openai/judge2", sweep=None, **options):
    before = len(lab.simulator.bills)
    sweep = mtjudge.Sweep(**lab.keys(**{"models": THREE} | (sweep or {})))
    run = mtjudge.rejudge(judge, sweep, lab.db.path, workers=0, **options)
    return run, [bill.prompt.model for bill in lab.simulator.bills[before:]]


def test_the_new_judge_gets_exactly_the_old_ones_requests(lab):
    write_jsonl("fixed.jsonl", [{"question_id": 3, "reference": ["42", "21"]}])
    old = {"model": "sim-openai/judge", "rubric": "coherence", "references": "fixed.jsonl"}
    lab.run(models=THREE, answers_only=True)
    keys = {"modes": ["single", "pairwise-baseline"], "baseline": "fair", "judges": [old]}
    lab.run(models=THREE, questions={"ids": [1, 3]}, **keys)
    lab.run(models=THREE[:1], judges=[old])

    sample, billed = rejudge(lab, sample=1)
    assert (sample.complete, billed) == (True, ["judge2"] * 14)
    whole, billed = rejudge(lab)

    assert (whole.complete, billed) == (True, ["judge2"] * 18)
    assert sorted(p.messages for p in lab.sent("judge2")) == sorted(
        p.messages for p in lab.sent("judge")
    )
    assert rejudge(lab)[1] == []
    for view in ("scores", "win_rates"):
        assert len(lab.sql(f"select distinct model, expected from {view}")) == 3


def test_a_baseline_for_one_category_is_not_expected_in_the_others(lab):
    baselines = {"writing": "fair", "math": "good", "stem": "good"}
    old = lab.run(models=THREE, modes=["pairwise-baseline"], baseline=baselines)
    new, _ = rejudge(lab)
    before, after = (
        {row["model"]: (row["matches_expected"], row["opponents"]) for row in run.results}
        for run in (old, new)
    )
    assert after == before


def test_imported_work_is_repeated_where_its_answers_are_stored(lab):
    lab.db.import_files(write_jsonl("m.jsonl", answer_rows("One")), bench="small.jsonl")
    lab.take([grade_row(1, 5), grade_row(2, -1), match_row(1, "m", "x")], "small.jsonl")
    file = lab.file(models=[{"name": "m"}, {"name": "x"}])
    done = invoke("rejudge", file, "-j", "sim-openai/judge2", "--workers", 0)
    assert (done.exit_code, len(lab.simulator.bills)) == (0, 2)
    assert "want of a stored answer: 2 results (x)" in done.stderr
    assert "Next:\n  mtjudge diff-judges j judge2" in done.stderr
    assert lab.value("select command from _store.runs").endswith("-j sim-openai/judge2 --from j")


def test_a_new_revision_of_a_judge_is_a_version_and_a_failure_is_missing(lab):
    lab.run()
    lab.script("judge", lambda p: error(400) if "slogan" in p.text else None)
    newer = {"judges": [{"model": "sim-openai/judge", "revision": "december"}]}
    run, billed = rejudge(lab, "judge", newer)
    assert (run.complete, len(billed), run.status[0]["missing"]) == (False, 7, 1)
    assert run.diff[:3] == ("diff-judges", "judge@v1", "judge")
    lab.unscript()
    assert rejudge(lab, "judge", newer)[1] == ["judge"]


def test_an_edited_judge_follows_its_earlier_version_and_never_itself(lab):
    lab.run()
    edited = {"judges": [{"model": "sim-openai/judge", "rubric": "coherence"}]}
    assert len(rejudge(lab, "judge", edited, sample=1)[1]) == 2
    with pytest.raises(InputError, match=r"new judge itself.*such as judge@v1"):
        rejudge(lab, "judge", edited, old="judge")
    [row] = lab.db.diff_judges("judge@v1", "judge")
    assert (row["results"], row["old_results"]) == (2, 8)
    assert (row["lost"], row["warnings"]) == (0, [])  # What a sample leaves out is not lost.
    assert [(row["graded"], row["expected"]) for row in lab.db.results()] == [(2, 2)]
    assert len(rejudge(lab, "judge", edited)[1]) == 6


def test_among_several_judges_one_must_be_named(lab):
    lab.run(judges=["sim-openai/judge", {"name": "other", "model": "sim-gemini/judge"}])
    with pytest.raises(InputError, match=r"judge, other\. Name one with --from"):
        rejudge(lab)
    assert len(rejudge(lab, old="other")[1]) == 8


def judged(lab, changes):
    """Three models' grades by 'old', and by 'new' with these changes and some noise."""
    dice = np.random.default_rng(0)
    old = np.array([[8], [6], [5]]) + dice.integers(-1, 2, (3, 40))
    new = old + np.array(changes)[:, None] + dice.integers(-1, 2, (3, 40))
    lab.take(
        [
            grade_row(n, int(grades[m, n]), judge, model="abc"[m])
            for judge, grades in (("old", old), ("new", new))
            for m, n in np.ndindex(3, 40)
        ]
    )
    return old, new


def test_a_harsher_judge_is_not_one_that_reorders(lab):
    old, new = judged(lab, [-2, -2, -2])
    rows = lab.db.diff_judges("old", "new")
    assert [row["delta"] for row in rows] == pytest.approx((new - old).mean(axis=1))
    paired = stats.ttest_rel(new[0], old[0]).confidence_interval()
    assert (rows[0]["ci_low"], rows[0]["ci_high"]) == pytest.approx(paired, abs=1e-4)
    table = np.histogram2d(old.ravel(), new.ravel(), bins=[range(1, 12)] * 2)[0]
    assert (rows[0]["leniency"], rows[0]["reorders"]) == ("harsher", False)
    assert rows[0]["kappa"] == pytest.approx(cohens_kappa(table, wt="quadratic").kappa)
    assert rows[0]["agreement"] == (old == new).mean()
    worst = [item for row in rows for item in row["differs_most"]]
    assert [item["new_value"] - item["old_value"] for item in worst] == [-3] * 5


def test_a_judge_that_reorders_is_not_a_harsher_one(lab):
    judged(lab, [0, -2, 2])
    said = invoke("diff-judges", "old", "new").stdout
    assert "new is not shown to be harsher or kinder" in said
    assert "It orders the models differently: c overtakes b." in said
    rows = lab.db.diff_judges("old", "new")
    assert [(row["old_rank"], row["new_rank"]) for row in rows] == [(1, 1), (3, 2), (2, 3)]


def test_a_diff_leads_with_the_grades_that_the_new_judge_lost(lab):
    # The new judge agrees on everything, but leaves each grade of 1 unparsed.
    old = {"good": [8, 9] * 15, "fair": [7, 8] * 12 + [1] * 6, "weak": [6, 7, 7] * 2 + [1] * 24}
    lab.take(
        [
            grade_row(n, -1 if (judge, score) == ("new", 1) else score, judge, model=model)
            for judge in ("old", "new")
            for model, own in old.items()
            for n, score in enumerate(own)
        ]
    )
    lost = (
        "new lacks 30 of 90 grades that old has. old gave those a mean of 1.00, and the rest 7.92. "
        "By model: weak 24 of 30 (1.00 against 6.67), fair 6 of 30 (1.00 against 7.50)."
    )
    assert invoke("diff-judges", "old", "new").stdout.startswith(lost)
    rows = lab.db.diff_judges("old", "new")
    assert [(row["lost"], row["lost_value"]) for row in rows] == [(0, None), (6, 1), (24, 1)]
    assert lab.db.diff_judges("new", "old")[0]["warnings"] == [lost]
    first = lab.db.results(judge="new")[0]["warnings"][0]
    assert "not at random" in first
    assert "weak (old gave the missing ones 1.00, and the rest 6.67)" in first


def test_a_model_whose_every_match_is_lost_keeps_its_row(lab, capsys):
    rows = [match_row(n, m, "base", int(m == "a"), judge="old") for m in "ab" for n in range(10)]
    rows += [match_row(n, "a", "base", judge="new") for n in range(10)]
    names = {"model_1": "b", "model_2": "base", "judge": "new"}
    lab.take([*rows, *(pair_row(n, "error", "model_1", **names) for n in range(10))])
    rows = lab.db.diff_judges("old", "new")
    assert [(row["model"], row["results"], row["lost"], row["delta"]) for row in rows] == [
        ("a", 10, 0, 0),
        ("base", 10, 10, 0),
        ("b", 0, 10, None),
    ]
    print_judge_diff(rows, Format.TABLE)
    assert capsys.readouterr().out.startswith(
        "new lacks 10 of 20 matches that old has. "
        "By model: b 10 of 10 (0.00), base 10 of 20 (1.00 against 0.00)."
    )


def test_two_questions_that_agree_show_no_reordering(lab):
    grades = [("old", "a", 6), ("old", "b", 5), ("new", "a", 5), ("new", "b", 6)]
    lab.take([grade_row(n, s, judge, model=model) for judge, model, s in grades for n in (1, 2)])
    assert not lab.db.diff_judges("old", "new")[0]["reorders"]


def test_another_scale_alone_moves_nothing(lab):
    rows = [grade_row(n, 1 + 9 * (n % 2), "old") for n in range(10)]
    lab.take(rows)
    lab.take([grade_row(n, 100 * (n % 2), "new", scale=[0, 100]) for n in range(10)])
    [row] = lab.db.diff_judges("old", "new")
    assert (row["delta"], row["agreement"]) == (pytest.approx(0), 1)


def test_judges_of_matches_are_compared_by_their_verdicts(lab):
    old, new = np.random.default_rng(0).choice([0, 0.5, 1], (2, 60)).tolist()
    said = [("old", old), ("new", new)]
    lab.take(
        [match_row(n, "a", "b", own[n], judge=judge) for judge, own in said for n in range(60)]
    )
    a = next(row for row in lab.db.diff_judges("old", "new") if row["model"] == "a")
    assert a["delta"] == pytest.approx(np.mean(new) - np.mean(old))
    assert a["kappa"] == pytest.approx(cohens_kappa(pandas.crosstab(old, new).to_numpy()).kappa)
