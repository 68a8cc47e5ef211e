"""Two models, paired by question, and the gate."""

import json
import random

import duckdb
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.power import tt_solve_power

from mtjudge import InputError
from mtjudge.cli.options import Format
from mtjudge.cli.render.comparison import print_comparison
from support import THREE, error, grade_row, invoke, match_row, write_jsonl


def plant(lab, **scores):
    lab.take(
        [
            grade_row(n, score, model=model, category="abcd"[n % 4])
            for model, own in scores.items()
            for n, score in enumerate(own)
            if score
        ]
    )


def test_gpt_35_fails_the_gate_against_gpt_4_and_not_the_reverse(lab, data):
    lab.db.import_files(data / "lmsys_judgments/gpt-4_single.jsonl")
    done = invoke("compare", "gpt-4", "gpt-3.5-turbo", "--max-drop", 0.3, "--format", "markdown")
    assert (done.exit_code, "| -1.047 |" in done.stdout) == (100, True)
    assert done.stdout.startswith("The gate fails")
    done = invoke("compare", "gpt-3.5-turbo", "gpt-4", "--max-drop", 0.3, "--format", "json")
    rows = json.loads(done.stdout)
    assert (done.exit_code, rows[0]["category"], len(rows)) == (0, "all", 9)
    turns = lab.db.compare("gpt-4", "gpt-3.5-turbo", by="turn")
    assert [(row["turn"], row["delta"]) for row in turns[1:]] == [
        (1, pytest.approx(8.075 - 8.95625)),
        (2, pytest.approx(7.8125 - 9.025)),
    ]


def test_only_shared_questions_count_and_each_model_shows_its_coverage(lab):
    old, new = [None, 8, 7, 9, 6, 8, 10], [1, 6, 7, 4, 5, 7, None]
    plant(lab, old=old, new=new)
    whole = lab.db.compare("old", "new", max_drop=5)[0]
    test = stats.ttest_rel(new[1:-1], old[1:-1])
    assert [whole[name] for name in ("delta", "ci_low", "ci_high", "p_value")] == pytest.approx(
        [-1.8, *test.confidence_interval(), test.pvalue], abs=1e-5
    )
    needed = tt_solve_power(nobs=5, alpha=0.05, power=0.8) * np.std([-2, 0, -5, -1, -1], ddof=1)
    assert whole["detectable"] == pytest.approx(needed, rel=0.02)
    assert [each["question_id"] for each in whole["regressions"]] == ["3", "1", "4", "5"]
    assert (whole["questions"], whole["gate"]) == (5, "too little coverage")
    assert lab.sql("select graded, expected from scores") == [(6, 7)] * 2


def plant_turns(lab, grades, scoring="mean"):
    """`grades` has, for each judge and model, a list of each question's grades by turn."""
    questions = [
        {"question_id": n, "category": "aaabbc"[n % 6], "turns": [f"Q{n}"] * len(turns)}
        for n, turns in enumerate(next(iter(grades.values())))
    ]
    rows = [
        grade_row(n, score, judge, model=model, turn=turn)
        for (judge, model), own in grades.items()
        for n, turns in enumerate(own)
        for turn, score in enumerate(turns, 1)
    ]
    lab.take(rows, write_jsonl(lab.folder / "mixed.jsonl", questions))
    with duckdb.connect(lab.db.path) as db:  # Only MT-Bench-101 itself can ask for the worst turn.
        db.execute(
            "update _store.definitions set definition = json_merge_patch(definition, ?)"
            " where kind = 'bench'",
            [json.dumps({"defaults": {"scoring": scoring}})],
        )


@pytest.mark.parametrize(
    ("short", "long", "turns", "delta", "gate"),
    [((9, 5), (5, 7), 4, 0.8, "pass"), ((3, 9), (8, 5), 9, -2.1, "fail")],
)
def test_long_questions_weigh_in_a_comparison_as_in_a_score(lab, short, long, turns, delta, gate):
    own = zip(("old", "new"), short, long, strict=True)
    plant_turns(lab, {("j", m): [[one]] * 40 + [[many] * turns] * 40 for m, one, many in own})
    whole = lab.db.compare("old", "new", max_drop=0.3)[0]
    assert (whole["delta"], whole["gate"]) == (pytest.approx(delta), gate)
    best, _ = lab.db.results()
    assert (best["model"], best["score_ahead_of_next"]) == ("new" if delta > 0 else "old", True)


@pytest.mark.parametrize(("seed", "scoring"), [(0, "mean"), (1, "worst-turn")])
def test_with_mixed_turn_counts_every_difference_is_that_of_two_scores(lab, seed, scoring):
    dice = random.Random(seed)
    counts = [dice.choice([1, 1, 2, 3, 7]) for _ in range(dice.randint(20, 40))]
    grades = {
        (judge, model): [[dice.randint(1, 10) for _ in range(count)] for count in counts]
        for judge in ("gpt-4", "claude-2")
        for model in ("gpt-3.5", "other")
    }
    plant_turns(lab, grades, scoring)

    views = {"scores": "'all'", "category_scores": "category", "turn_scores": "turn::varchar"}
    query = " union all ".join(
        f"select judge, model, {p}, score from {v}" for v, p in views.items()
    )
    of = {row[:3]: row[3] for row in lab.sql(query)}
    for by, parts in (("category", 3), ("turn", max(counts))):
        rows = lab.db.compare("other", "gpt-3.5", judge="gpt-4", by=by)
        assert len(rows) == 1 + parts
        for row in rows:
            old, new = (of["gpt-4", m, str(row[by] or "all")] for m in ("other", "gpt-3.5"))
            found = row["old_value"], row["new_value"], row["delta"]
            assert found == pytest.approx((old, new, new - old))

    shift = {m: of["gpt-4", m, "all"] - of["claude-2", m, "all"] for m in ("gpt-3.5", "other")}
    moved = lab.db.diff_judges("claude-2", "gpt-4")
    assert {row["model"]: row["delta"] for row in moved} == pytest.approx(shift)
    assert moved[0]["mean_delta"] == pytest.approx(np.mean([*shift.values()]))
    [bias] = lab.db.audit("self-preference")
    own, outside = (of[j, "gpt-3.5", "all"] - of[j, "other", "all"] for j in ("gpt-4", "claude-2"))
    assert bias["delta"] == pytest.approx(own - bias["spread"] * outside)

    if scoring == "mean":
        old, new = (np.concatenate(grades["gpt-4", model]) for model in ("other", "gpt-3.5"))
        groups = {"groups": np.repeat(range(len(counts)), counts)}
        fit = sm.OLS(new - old, np.ones(len(old))).fit(cov_type="cluster", cov_kwds=groups)
        assert (rows[0]["delta"], rows[0]["se"]) == pytest.approx((fit.params[0], fit.bse[0]))


def test_with_mixed_turn_counts_a_difference_in_matches_is_that_of_the_win_rates(lab):
    # The new model loses ten questions of one turn, and wins ten of four.
    turns = [(n, turn) for n in range(20) for turn in range(1, 5 if n >= 10 else 2)]
    lab.take([match_row(n, "new", "old", int(n >= 10), turn=turn) for n, turn in turns])
    whole = lab.db.compare("old", "new")[0]
    se = lab.value("select se from head_to_head where model = 'new'")
    assert (whole["delta"], whole["se"]) == pytest.approx((40 / 50 - 0.5, se))


def test_a_model_whose_every_grade_failed_does_not_pass_on_its_matches(lab):
    rows = [grade_row(n, s, model=m) for m, s in (("old", 8), ("new", -1)) for n in range(12)]
    lab.take(rows + [match_row(n, "old", "new", n % 2) for n in range(12)])
    done = invoke("compare", "old", "new", "--max-drop", 0.3)
    assert (done.exit_code, "at 0 of 12 turns" in done.stdout) == (3, True)


def test_the_gate_needs_a_drop_that_is_both_large_and_sure(lab):
    drops = {"varied": [1, 2], "alike": [1, 1], "unsure": [4, -3], "none": [0, 0]}
    plant(lab, old=[6] * 40, **{name: [6 - d for d in own * 20] for name, own in drops.items()})
    limits = [("varied", 1), ("varied", 1.5), ("alike", 0.5), ("unsure", 0.1), ("none", 0)]
    outcomes = [lab.db.compare("old", new, max_drop=limit)[0]["gate"] for new, limit in limits]
    assert outcomes == ["fail", "pass", "fail", "pass", "pass"]


def test_a_category_can_fail_alone(lab):
    plant(lab, old=[6] * 40, new=[2, 8, 7, 7, 3, 7, 7, 7] * 5)
    assert lab.db.compare("old", "new", max_drop=1)[0]["gate"] == "pass"
    rows = lab.db.compare("old", "new", max_drop=1, per_category=True)
    assert [row["gate"] for row in rows] == ["fail", "fail", "pass", "pass", "pass"]


def test_coverage_is_of_what_the_sweep_chose_and_a_handful_is_never_enough(lab):
    lab.many_questions(40)

    def gate(limit):
        models = [THREE[0], {"name": "new", "model": THREE[0], "system": "Be brief."}]
        lab.run(models=models, questions={"limit": limit})
        return lab.db.compare("weak@v1", "new", max_drop=3)[0]

    assert gate(4)["gate"] == "too little coverage"
    whole = gate(12)
    assert (whole["gate"], whole["changes"]) == ("pass", ['system was unset, now "Be brief."'])
    lab.script("judge", lambda p: error(400) if "Q2" in p.text else None)
    assert gate(30)["gate"] == "too little coverage"


def test_matches_serve_where_there_are_no_grades(lab, capsys):
    rows = [match_row(n, "new", "old", int(n % 4 == 0)) for n in range(40)]
    rows += [match_row(n, "other", "base", int(n % 2)) for n in range(40)]
    rows += [match_row(0, "other", "old")]
    lab.take([*rows, *(match_row(n, "old", "base", int(n % 10 > 0)) for n in range(40))])
    found = [lab.db.compare("old", new, max_drop=0.1)[0] for new in ("new", "other")]
    assert [(row["basis"], row["delta"], row["gate"]) for row in found] == [
        ("matches", pytest.approx(-0.25), "fail"),
        ("shared opponents", pytest.approx(-0.4), "fail"),
    ]
    print_comparison(lab.db.compare("old", "new", max_drop=0.5), 0.5, Format.TABLE)
    assert "It always will" in capsys.readouterr().out


@pytest.mark.usefixtures("data")
def test_on_arena_hard_the_difference_is_that_of_the_weighted_win_rates(lab):
    keys = {"bench": "arena-hard-v0.1", "questions": {"limit": 20}, "baseline": "fair"}
    lab.run(models=THREE, judges=["sim-openai/judge", "sim-openai/judge2"], **keys)
    rows = {row["model"]: row for row in lab.db.results(judge="judge")}
    good, weak = (rows[model]["weighted_win_rate"] for model in ("good", "weak"))
    assert good != rows["good"]["win_rate"]
    assert lab.db.compare("weak", "good", judge="judge")[0]["delta"] == pytest.approx(good - weak)
    shifts = {row["model"]: row["old_value"] for row in lab.db.diff_judges("judge", "judge2")}
    assert shifts["good"] == pytest.approx(good)
    direct = lab.db.compare("fair", "good", judge="judge")[0]
    assert direct["ci_low"] + 0.5 == pytest.approx(rows["good"]["weighted_low"])


@pytest.mark.usefixtures("data")
def test_on_mt_bench_101_the_difference_is_that_of_the_headlines(lab):
    best, worst = lab.run(bench="mt-bench-101", questions={"limit": 30}, models=THREE[:2]).results
    whole = lab.db.compare("weak", "fair")[0]
    assert whole["delta"] == pytest.approx(best["score"] - worst["score"])


def test_an_unclear_comparison_is_refused(lab):
    lab.take([grade_row(1, 5, judge, model=model) for judge in "jk" for model in "ab"])
    hidden = {"judge": "j", "max_drop": 1, "per_category": True, "by": "turn"}
    for new, options, message in [
        ("a", {}, "are one version. Name another model"),
        ("bb", {}, "Did you mean 'b'"),
        ("b", {}, "results for j, k. Name one with --judge"),
        ("b", {"on": "matches"}, r"no judge has matches for both.*a sweep with both\."),
        ("b", {"max_drop": -1}, "Give 0 or more"),
        ("b", {"max_drop": float("nan")}, "Give 0 or more"),
        ("b", {"per_category": True}, "Add --max-drop"),
        ("b", hidden, "would hide the categories"),
    ]:
        with pytest.raises(InputError, match=message):
            lab.db.compare("a", new, **options)
