"""Picking a winner: many models against a base, scores by a key of meta, and narrowed tables."""

import json
from math import comb

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import mtjudge
from mtjudge.cli.options import Format
from mtjudge.cli.render.experiments import print_against, print_by_meta
from mtjudge.cli.render.leaderboard import print_results
from mtjudge.store.connections import open_to_write
from support import THREE, grade_row, invoke, match_row

AS_IN_COMPARE = ("delta", "ci_low", "ci_high", "p_value", "basis", "questions", "turns")


def take_scores(lab, scores, judge="j"):
    """`scores` has each model's grades, one for each question. NaN is a grade that is missing."""
    lab.take(
        [
            grade_row(n, float(score), judge, model=model)
            for model, own in scores.items()
            for n, score in enumerate(own)
            if not np.isnan(score)
        ]
    )


def drawn(gains, questions=30):
    dice = np.random.default_rng(0)
    effects = dice.uniform(3, 7, questions)
    return {name: effects + gain + dice.normal(0, 0.4, questions) for name, gain in gains.items()}


def give_meta(lab, metas):
    with open_to_write(lab.db.path) as connection:
        for name, meta in metas.items():
            query = "update _store.definitions set meta = ? where name = ?"
            connection.execute(query, [json.dumps(meta), name])


@pytest.fixture
def printed(capsys):
    def show(print_, rows):
        capsys.readouterr()
        print_(rows, Format.TABLE)
        return capsys.readouterr().out

    return show


def by_model(rows):
    return {row["model"]: row for row in rows}


def assert_as_in_compare(lab, rows):
    for row in rows:
        alone = lab.db.compare(row["base"], row["model"], judge=row["judge"])[0]
        assert [row[n] for n in AS_IN_COMPARE] == pytest.approx([alone[n] for n in AS_IN_COMPARE])


def test_the_planted_best_of_48_is_named_and_the_figures_are_those_of_scipy(lab):
    gains = {f"ck{n}": n / 100 for n in range(48)} | {"ck17": 1.2, "ck30": 1.15, "ck3": -1}
    take_scores(lab, scores := drawn(gains | {"base": 0}))

    rows = lab.db.results(against="base")

    best = rows[0]["model"]
    tests = [stats.ttest_rel(scores[row["model"]], scores["base"]) for row in rows]
    rejected, corrected, *_ = multipletests([test.pvalue for test in tests], method="holm")
    for row, test, is_sure, p in zip(rows, tests, rejected, corrected, strict=True):
        assert (row["ci_low"], row["ci_high"]) == pytest.approx(test.confidence_interval(), 1e-4)
        assert row["p_adjusted"] == pytest.approx(p)
        assert row["better"] == (test.statistic > 0 if is_sure else None)
        behind = stats.ttest_rel(scores[row["model"]], scores[best]).pvalue < 0.05 / comb(48, 2)
        assert row["tied_with_best"] == (not behind)
    assert (len(rows), best, {row["better"] for row in rows}) == (48, "ck17", {True, False, None})
    said = invoke("results", "--against", "base", "--top", 5).stdout
    assert [line.split()[0] for line in said.splitlines()[4:] if line][:6] == [
        *(row["model"] for row in rows[:5]),
        "Against",
    ]
    assert "of 48 compared" in said
    assert "ck17 comes first, but cannot be told from ck30." in said
    [top] = lab.db.results(against="base", top=1, models="ck1?")
    assert top["p_adjusted"] / tests[0].pvalue == pytest.approx(10)


def test_no_spread_one_question_and_nothing_shared_under_two_judges(lab, printed):
    gap = np.nan
    take_scores(
        lab,
        {
            "base": [5] * 12 + [gap],
            "same": [5] * 13,
            "always": [7] * 13,
            "once": [10],
            "apart": [gap] * 12 + [9],
        },
    )
    take_scores(lab, {"base": [4, 5, 6], "same": [5, 5, 8]}, judge="k")
    take_scores(lab, {"same": [1, 2]}, judge="without")

    rows = lab.db.results(against="base")

    assert [(r["judge"], r["model"], r["delta"], r["better"], r["compared"]) for r in rows] == [
        ("j", "once", 5, None, 3),
        ("j", "always", 2, None, 3),
        ("j", "same", 0, None, 3),
        ("j", "apart", None, None, 3),
        ("k", "same", 1, None, 1),
    ]
    assert [rows[3][n] for n in ("ci_low", "p_adjusted", "tied_with_best")] == [None] * 3
    assert_as_in_compare(lab, rows[1:2])
    said = printed(print_against, rows)
    assert "Not compared, for want of a result shared with base: apart." in said
    assert "Nothing is paired with base by without on planted." in said


def test_matches_are_paired_directly_or_through_shared_opponents(lab):
    points = iter(np.random.default_rng(0).choice([0, 0.5, 1], 100))
    met = {("near", "base"): 20, ("far", "base"): 2, ("far", "near"): 20}
    lab.take([match_row(n, *two, next(points)) for two, size in met.items() for n in range(size)])
    rows = lab.db.results(against="base")
    assert {r["model"]: r["basis"] for r in rows} == {"near": "matches", "far": "shared opponents"}
    assert_as_in_compare(lab, rows)


def test_an_earlier_version_is_a_base_whatever_its_samples(lab, printed):
    lab.run(models=[{"model": THREE[0], "samples": 2}])
    warm = {"model": THREE[0], "system": "Be warm.", "meta": {"prompt": "warm"}}
    cold = {"name": "cold", "model": THREE[0], "samples": 3, "meta": {"prompt": "cold"}}
    lab.run(models=[warm, cold], questions={"ids": [1, 2, 3]})
    lab.run(models=[warm], questions={"ids": [4]})

    rows = lab.db.results(against="weak@v1")

    assert {row["model"]: row["questions"] for row in rows} == {"weak": 4, "cold": 3}
    assert_as_in_compare(lab, rows[:1])
    assert {row["questions"] for row in lab.db.results(against="weak@v1", run=2)} == {3}
    figures = ("score", "ci_low", "ci_high", "graded", "expected")
    board = lab.db.results()
    for alone, row in zip(board, lab.db.results("meta.prompt"), strict=True):
        assert [row[name] for name in figures] == pytest.approx([alone[name] for name in figures])
    assert "samples  noise" in printed(print_results, board)
    assert "samples" not in printed(print_results, [r for r in board if r["model"] == "weak"])
    with pytest.raises(mtjudge.InputError, match="only earlier versions"):
        lab.db.results(models="*@v1")


def test_a_score_may_pass_those_whose_intervals_overlap_its_own(lab, printed):
    take_scores(lab, drawn({"top": 2, "a": 0.1, "b": 0, "low": -2}))

    def ranges(rows):
        return {r["model"]: (r["score_rank_best"], r["score_rank_worst"]) for r in rows}

    board = lab.db.results()
    assert ranges(board) == {"top": (1, 1), "a": (2, 3), "b": (2, 3), "low": (4, 4)}
    narrowed = json.loads(invoke("results", "-m", "?", "-m", "low", "--format", "json").stdout)
    assert ranges(narrowed) == {"a": (1, 2), "b": (1, 2), "low": (3, 3)}
    assert printed(print_results, board).count(" 2 to 3 ") == 2


def test_neighbours_that_are_too_close_could_swap_though_their_intervals_part(lab):
    """The lead is on questions that the other lacks. On those they share, they are level."""
    rows = [grade_row(n, 4 + n % 2 if n < 20 else 10, model="a") for n in range(60)]
    lab.take(rows + [grade_row(n, 5 - n % 2, model="b") for n in range(20)])
    a, b = lab.db.results()
    assert a["ci_low"] > b["ci_high"]
    assert (a["score_ahead_of_next"], a["score_rank_worst"], b["score_rank_best"]) == (False, 2, 1)


def test_a_filter_keeps_each_models_own_figures(lab):
    lab.run(models=THREE, modes=["single", "pairwise-all"])
    whole, rows = by_model(lab.db.results()), lab.db.results(models=["w*", "good"])
    own = ("score", "ci_low", "win_rate", "rating", "matches")
    for row in rows:
        assert [row[n] for n in own] == pytest.approx([whole[row["model"]][n] for n in own])
    assert [(row["model"], row["rank"]) for row in rows] == [("good", 1), ("weak", 2)]
    assert "still count the matches against models that are not shown" in rows[0]["notes"][0]
    with pytest.raises(mtjudge.InputError, match="Did you mean 'good'"):
        lab.db.results("category", models=["w*", "god"])


def test_scores_by_a_key_are_clustered_by_question_and_two_values_are_paired(lab, printed):
    grid = {f"{step}{tone}": (step, tone) for step in (1, 2, 3) for tone in ("dry", "warm")}
    del grid["3dry"]
    gains = {name: step / 2 + (tone == "warm") / 3 for name, (step, tone) in grid.items()}
    take_scores(lab, scores := drawn(gains | {"base": 0}))
    give_meta(lab, {name: {"step": s, "say": {"tone": t}} for name, (s, t) in grid.items()})

    warm, dry = json.loads(invoke("results", "--by", "meta.say.tone", "--format", "json").stdout)

    def interval(*names, less=()):
        means = np.mean([scores[n] for n in names], axis=0)
        means -= np.mean([scores[n] for n in less], axis=0) if less else 0
        return pytest.approx(
            [means.mean(), *stats.ttest_1samp(means, 0).confidence_interval()], 1e-4
        )

    assert [(row["value"], row["models"], row["pairs"]) for row in (warm, dry)] == [
        ("warm", 3, 2),
        ("dry", 2, 2),
    ]
    assert [warm[n] for n in ("score", "ci_low", "ci_high")] == interval("1warm", "2warm", "3warm")
    change = [warm[n] for n in ("delta", "delta_low", "delta_high")]
    assert change == interval("1warm", "2warm", less=("1dry", "2dry"))
    assert dry["delta"] == pytest.approx(-warm["delta"])
    assert warm["notes"] == [
        "Left out, for want of meta.say.tone: base.",
        "Not in the paired difference, for want of one graded counterpart: 3warm.",
    ]
    said = printed(print_by_meta, [warm, dry])
    assert f"warm less dry: {warm['delta']:+.3f} (" in said
    steps = lab.db.results("meta.step")
    assert [(row["value"], row["delta"]) for row in steps] == [(3, None), (2, None), (1, None)]
    with pytest.raises(mtjudge.InputError, match=r"Did you mean 'say\.tone'"):
        lab.db.results("meta.say.ton")


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ([0, 0.7, 0.0], [0, 0.7]),
        ([1, True, None], ["1", "true", None]),
    ],
)
def test_values_keep_their_type_where_they_have_one(lab, given, values):
    take_scores(lab, {"a": [9], "b": [5], "c": [4]})
    give_meta(lab, {name: {"x": value} for name, value in zip("abc", given, strict=True)})
    assert [row["value"] for row in lab.db.results("meta.x")] == values


def test_two_grids_with_the_same_meta_are_paired_by_their_definitions(lab):
    lab.one_question()
    models = [
        {"name": f"{n}{tone}", "model": THREE[n], "system": tone, "meta": {"tone": tone}}
        for n, tone in [(0, "dry"), (0, "warm"), (1, "dry"), (1, "warm"), (2, "warm")]
    ]
    lab.run(models=models)
    row = lab.db.results("meta.tone")[0]
    assert (row["pairs"], row["notes"][0].rpartition(" ")[2]) == (2, "2warm.")
    assert row["pairs_differ_in"] == ["system"]
    [row, _] = lab.db.results("meta.tone", models=["0dry", "2warm"])
    assert "differ in model, system. Unless meta.tone stands for all" in row["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "meta"}, "Did you mean 'meta.KEY'"),
        ({"by": "meta."}, "cannot group by 'meta.'"),
        ({"by": "mta.step"}, "Did you mean 'meta.step'"),
        ({"by": "turn.x"}, "cannot group by 'turn.x'"),
        ({"by": "turn", "against": "a"}, "--against does not go with --by"),
        ({"top": 3}, "--top goes with --against"),
        ({"top": 0, "against": "a"}, "Give 1 or more"),
    ],
)
def test_arguments_that_make_no_table_are_refused(arguments, message):
    with pytest.raises(mtjudge.InputError, match=message):
        mtjudge.connect().results(**arguments)
