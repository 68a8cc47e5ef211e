"""Ratings, against statsmodels and against a truth that is known."""

import math
from itertools import combinations

import duckdb
import numpy as np
import pandas
import pytest
import statsmodels.api as sm

from mtjudge.simulator import Completion, SimulatedModel
from support import THREE, answer_rows, grade_row, invoke, match_row, write_jsonl

ELO = 400 / math.log(10)


def by_model(rows):
    return {row["model"]: row for row in rows}


def regression(games):
    """Ratings and their errors, clustered by question, from columns q, a, b and points."""
    names = sorted({*games.a, *games.b})
    design = np.column_stack([1.0 * (games.a == name) - (games.b == name) for name in names[1:]])
    model = sm.GLM(games.points.to_numpy(), design, family=sm.families.Binomial())
    found = model.fit(cov_type="cluster", cov_kwds={"groups": pandas.factorize(games.q)[0]})
    centring = (np.eye(len(names)) - 1 / len(names))[:, 1:]
    errors = np.sqrt(np.diag(centring @ found.cov_params() @ centring.T))
    return names, 1000 + ELO * centring @ found.params, ELO * errors


def assert_agrees(rows, games):
    names, ratings, errors = regression(games)
    ours = [by_model(rows)[name] for name in names]
    assert [row["rating"] for row in ours] == pytest.approx(ratings, abs=0.01)
    widths = [row["rating_high"] - row["rating_low"] for row in ours]
    assert widths == pytest.approx(2 * 1.96 * errors, rel=0.15)


@pytest.mark.parametrize("name", ["h2o_15x60.csv", "qlora_vicuna_8x80.csv"])
def test_ratings_of_real_votes_agree_with_statsmodels(lab, data, name):
    lab.db.import_files(data / "dense_pairs" / name, bench="dense")
    games = pandas.read_csv(data / "dense_pairs" / name).set_axis(["q", "a", "b", "won"], axis=1)
    points = games.won.map({"first": 1, "tie": 0.5, "second": 0})
    assert_agrees(lab.db.results(), games.assign(points=points))


def test_lmsys_ratings_and_errors_agree_with_statsmodels(lab, data):
    files = [
        data / "lmsys_judgments" / f"gpt-4_{n}" for n in ("single.jsonl", "pair_with_text.jsonl.gz")
    ]
    lab.db.import_files(*files)
    grades, pairs = (pandas.read_json(file, lines=True) for file in files)
    pairs = pairs[(pairs.g1_winner != "error") & (pairs.g2_winner != "error")]
    agreed = pairs.g1_winner.where(pairs.g1_winner == pairs.g2_winner, "tie")
    games = {"q": pairs.question_id, "a": pairs.model_1, "b": pairs.model_2}
    points = agreed.map({"model_1": 1, "tie": 0.5, "model_2": 0})
    assert_agrees(rows := lab.db.results(), pandas.DataFrame(games).assign(points=points))
    for model, own in grades[grades.score > 0].groupby("model"):
        mean = sm.OLS(own.score.to_numpy(), np.ones(len(own)))
        found = mean.fit(cov_type="cluster", cov_kwds={"groups": own.question_id.to_numpy()})
        assert by_model(rows)[model]["se"] == pytest.approx(found.bse[0])
    sound = grades[~grades.question_id.isin([104, 105, 109, 111, 113, 114, 120, 122, 124, 125])]
    sound = sound[~sound.question_id.isin([126, 128, 130]) & (sound.model == "gpt-4")]
    best = lab.db.results(without_wrong_references=True)[0]
    assert (best["score"], best["expected"]) == (pytest.approx(sound.score.mean()), 134)
    assert best["questions_left_out"] == 13


def test_three_wins_in_four_are_191_points(lab):
    lab.take([match_row(n, "a", "b", int(n % 4 > 0)) for n in range(40)])
    a, b = lab.db.results()
    assert (a["rating"] - b["rating"], a["rating"] + b["rating"]) == pytest.approx(
        (190.85, 2000), abs=0.01
    )
    assert (a["rank_worst"], b["rank_best"], a["rating_ahead_of_next"]) == (1, 2, True)


def test_a_copy_of_a_model_gets_the_same_interval_every_time(lab):
    dice = np.random.default_rng(1)
    rows = [match_row(n, "a", "copy", 0.5) for n in range(30)]
    for n, other in ((n, other) for n in range(30) for other in "bc"):
        points, score = float(dice.choice([0, 0.5, 1])), int(dice.integers(1, 11))
        rows += [match_row(n, model, other, points) for model in ("a", "copy")]
        rows += [grade_row(n, score, model=model) for model in ("a", "copy")]
    lab.take(rows)
    first = by_model(lab.db.results())
    with duckdb.connect(lab.db.path) as db:
        db.execute("delete from _store.ratings")
    assert by_model(lab.db.results()) == first
    for field in ("rating_low", "rating_high", "ci_low", "ci_high", "rank"):
        assert first["a"][field] == pytest.approx(first["copy"][field], abs=1e-9)
    assert first["a"]["rating_ahead_of_next"] is first["a"]["score_ahead_of_next"] is False


def test_ten_matches_that_all_end_alike_leave_doubt(lab):
    ends = {"won": 1, "tied": 0.5}
    lab.take([match_row(n, "a", "b", p, judge=end) for end, p in ends.items() for n in range(10)])
    tied, won = (row for row in lab.db.results() if row["model"] == "a")
    for a in (tied, won):
        assert a["rating_low"] + 50 < a["rating"] < a["rating_high"] - 50 < 1600
        assert a["win_rate_low"] < a["win_rate_high"]
        assert ("a is undefeated, b is winless" in " ".join(a["warnings"])) == (a is won)


def test_a_rating_over_one_question_has_no_interval_and_any_rank(lab):
    lab.take([match_row(1, *pair, turn=t) for pair in combinations("abcdef", 2) for t in (1, 2)])
    rows = lab.db.results()
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5, 6]
    fields = "rating_low", "rating_high", "rank_best", "rank_worst"
    assert {tuple(map(row.get, fields)) for row in rows} == {(None, None, 1, 6)}
    assert not any(row["rating_ahead_of_next"] for row in rows)


def test_an_undefeated_model_leads_and_leaves_the_others_as_they_were(lab):
    rows = [match_row(n, a, b, int(n % 4 > 0)) for n in range(40) for a, b in ("bc", "cd", "bd")]
    lab.take(rows)
    before = by_model(lab.db.results())
    lab.take([match_row(n, "a", other) for n in range(40) for other in "bcd"])
    after = by_model(lab.db.results())
    assert [(row["rank"], row["rating_note"]) for row in after.values()] == [
        (1, "undefeated"),
        *((rank, None) for rank in (2, 3, 4)),
    ]
    gaps = [each["b"]["rating"] - each["d"]["rating"] for each in (before, after)]
    assert gaps[0] == pytest.approx(gaps[1], abs=3)


def test_groups_that_never_met_are_rated_apart_and_named(lab):
    lab.take([match_row(n, a, b, int(n % 4 > 0)) for n in range(20) for a, b in ("ab", "cd")])
    assert [(r["model"], r["rating_group"], r["rank"]) for r in lab.db.results()] == [
        ("a", 1, 1),
        ("b", 1, 2),
        ("c", 2, 1),
        ("d", 2, 2),
    ]
    assert "never met, and cannot be compared: a, b | c, d" in invoke("results").stdout


def test_uneven_pairing_is_ranked_by_rating(lab):
    # c wins most often, but only against the weakest.
    shares = {"ab": 12, "bc": 14, "cd": 19}
    lab.take(
        [match_row(n, *pair, int(n < wins)) for pair, wins in shares.items() for n in range(20)]
    )
    rows = lab.db.results()
    assert [(row["model"], row["ranked_by"]) for row in rows] == [(m, "rating") for m in "abcd"]
    assert max(rows, key=lambda row: row["win_rate"])["model"] == "c"


def test_pairing_is_even_only_on_the_same_turns(lab):
    pairs = list(enumerate(combinations("abc", 2)))
    lab.take([match_row(n + 20 * k, *pair, n % 2) for k, pair in pairs for n in range(20)], "apart")
    alike = [match_row(n, *pair, n % 2) for _, pair in pairs for n in range(20)]
    lab.take(alike[1:], "nearly")
    rows = lab.db.results()
    assert {row["bench"]: row["ranked_by"] for row in rows} == {
        "apart": "rating",
        "nearly": "win_rate",
    }
    assert not any("uneven" in line for row in rows for line in row["warnings"])


def test_votes_have_intervals_and_categories_as_matches_do(lab):
    rows = [match_row(n, "a", "b", int(n % 3 > 0), category="xy"[n % 2]) for n in range(12)]
    pair = {"model_a": "b", "model_b": "a", "judge": "expert_1"}
    lab.take(rows)
    lab.take([pair | {"question_id": n, "winner": "ab"[n % 3 > 0]} for n in range(12)])
    fields = "category", "model", "win_rate", "win_rate_low", "win_rate_high", "wins", "opponents"
    for by in (None, "category"):
        judged, voted = (lab.db.results(by, judge=judge) for judge in ("j", "expert"))
        for one, other in zip(judged, voted, strict=True):
            assert [*map(one.get, fields)] == pytest.approx([*map(other.get, fields)])


def test_stored_ratings_say_when_they_are_stale_and_a_run_renews_them(lab):
    lab.run(models=THREE, modes=["pairwise-all"])
    query = "select stale, rating from ratings order by model"
    stored = lab.sql(query)
    assert [stale for stale, _ in stored] == [False] * 3
    with duckdb.connect(lab.db.path) as db:  # As a run that was killed leaves them.
        db.execute("update _store.ratings set evidence = 1, own_evidence = 1, rating = 0")
        assert db.sql(query).fetchall() == [(True, 0)] * 3
    assert sorted(row["rating"] for row in lab.db.results()) == sorted(r for _, r in stored)
    assert lab.sql(query) == [(True, 0)] * 3
    lab.run(models=THREE, modes=["pairwise-all"])
    assert lab.sql(query) == stored


def test_only_groups_with_new_verdicts_are_refitted_and_the_result_is_that_of_a_whole_fit(lab):
    def play(pair, questions):
        lab.take([match_row(n, *pair, int(n % 3 > 0)) for n in questions])

    def change(statement):
        with duckdb.connect(lab.db.path) as db:
            db.execute(statement)

    pairs = {"ab": 12, "cd": 11, "ef": 10, "gh": 9}
    lab.take([match_row(n, *pair, n % 2) for pair, count in pairs.items() for n in range(count)])
    change("update _store.ratings set note = 'kept'")
    play("gh", range(9, 12))  # It now has as many matches as the first group.
    play("de", range(4))  # Two groups become one, and the largest.
    assert lab.sql("select model, group_number, note, stale from ratings order by model") == [
        *((model, 2, "kept", False) for model in "ab"),
        *((model, 1, None, False) for model in "cdef"),
        *((model, 3, None, False) for model in "gh"),
    ]
    query = "select * exclude (note) from ratings order by model"
    in_steps = lab.sql(query)
    change("delete from _store.ratings")
    play("de", range(4))
    assert lab.sql(query) == in_steps


def test_style_control_undoes_a_taste_for_length(lab):
    lab.many_questions(150)
    cast = {"brief": SimulatedModel(6), "wordy": SimulatedModel(5.2, wordiness=2)}
    lab.simulator.models |= cast | {"fond": SimulatedModel(length_bias=1.5)}
    models, judges = ([f"sim-openai/{n}" for n in names] for names in (cast, ("judge", "fond")))
    lab.run(models=models, judges=judges, modes=["pairwise-all"])

    def lead(rows):
        return by_model(rows)["brief"]["rating"] - by_model(rows)["wordy"]["rating"]

    rows = lab.db.results()
    fond, fair = (lead([r for r in rows if r["judge"] == judge]) for judge in ("fond", "judge"))
    assert fond < 0 < fair
    assert lead(lab.db.results(judge="fond", style_control=True)) == pytest.approx(fair, abs=60)


def warnings_of(lab):
    return " ".join(line for row in lab.db.results() for line in row["warnings"])


def test_a_saturated_bench_is_said_to_be_with_only_the_advice_that_is_left(lab):
    scores = {
        "alike": [(9, 10), (10, 9)],
        "also-paired": [(9, 10), (10, 9)],
        "apart": [(10, 10), (9, 9.5)],
        "low": [(7, 8), (8, 7)],
    }
    rows = [
        grade_row(n, own[n % 2], judge, model=model)
        for judge, both in scores.items()
        for model, own in zip("ab", both, strict=True)
        for n in range(40)
    ]
    lab.take(rows + [match_row(n, "a", "b", n % 2, judge="also-paired") for n in range(40)])
    line = "a and b are above 9 and cannot be told apart: these questions are too easy for them."
    assert [row["warnings"] for row in lab.db.results() if row["model"] == "a"] == [
        [f"{line} Try a pairwise mode, or a harder bench."],
        [f"{line} Try a harder bench."],
        [],
        [],
    ]


def test_cut_off_answers_are_warned_of_with_advice_only_for_a_model_that_is_called(lab):
    lab.script("good", lambda _: Completion("Cut", "length"))
    lab.run(models=THREE)
    answers = [row | {"truncated_turns": [1]} for row in answer_rows("Cut")]
    lab.db.import_files(write_jsonl("m.jsonl", answers), bench="small.jsonl")
    lab.take([grade_row(q, 5, turn=turn) for q in range(1, 5) for turn in (1, 2)], "small.jsonl")
    assert {row["model"]: row["warnings"] for row in lab.db.results()} == {
        "good": ["Many answers were cut off: 100% of good's. Raise 'max_tokens' in params."],
        "m": ["Many answers were cut off: 50% of m's."],
        "fair": [],
        "weak": [],
    }


def test_gaps_in_different_places_are_warned_of(lab):
    lab.take([grade_row(n, 5, model="ab"[n % 2]) for n in range(20)])
    assert "has a grade, a has 10 of 20, b has 10 of 20" in warnings_of(lab)


def test_gaps_in_matches_are_warned_of(lab):
    lab.take([match_row(n, m, "base", n % 2) for m in "ab" for n in range(20 if m == "a" else 9)])
    assert "has a match, b has 9 of 20." in warnings_of(lab)
