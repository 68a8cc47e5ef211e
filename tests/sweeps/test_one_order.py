"""`orders: one`, through the engine."""

import shutil
from dataclasses import replace

import pytest

import mtjudge
from mtjudge.simulator import Completion, SimulatedModel
from support import PRICES, THREE, error, invoke

ONE = {"models": THREE, "modes": ["pairwise-all"], "orders": "one"}
# How much more often one model of a pair went first than the other, at worst.
LEAD = """select max(abs(lead)) from (
    select sum(if(position_order = (select min(position_order) from verdicts), 1, -1)) as lead
    from verdicts group by judge, model_a, model_b{}
)"""
BY_HAND = """select model, avg(if(winner = 'tie', 0.5, (winner = side)::int)), count(*) from (
    select winner, unnest([model_a, model_b]) as model, unnest(['model_a', 'model_b']) as side
    from verdicts where status = 'ok'
) group by model order by model"""


def test_half_the_calls_give_figures_of_their_own_and_both_pays_for_the_rest(lab, caplog):
    lab.simulator.models["judge"] = replace(lab.simulator.models["judge"], position_bias=1.5)
    assert lab.plan(**ONE)["judge"] == 3 * 8
    run = lab.run(**ONE)
    assert (run.complete, lab.billed["judge"]) == (True, 3 * 8)
    assert [lab.value(LEAD.format(by)) for by in ("", ", turn")] == [0, 0]
    alone = lab.sql("select model, win_rate, matches from win_rates order by model")
    assert alone == lab.sql(BY_HAND)
    rows = run.results
    assert {(r["orders"], r["matches"], r["matches_expected"]) for r in rows} == {("one", 16, 16)}
    assert "one order" in rows[0]["notes"][0]
    assert lab.sql("select distinct orders, matches from ratings") == [("one", 16)]
    assert lab.value("select (select count(*) from matches) + count(*) from position_bias") == 0
    whole = lab.db.compare("weak", "good")[0]
    assert (whole["orders"], whole["basis"], whole["turns"]) == ("one", "matches", 8)
    assert "both orders" in invoke("audit", "position", "--db", lab.db.path).output
    invoke("export", lab.folder / "out", "--format", "fastchat", "--db", lab.db.path)
    assert "FastChat needs both orders" in caplog.text

    lab.run(**ONE | {"orders": "both"})
    assert lab.billed == {"judge": 3 * 8}
    figures = lab.sql("select orders, model, win_rate, matches from win_rates order by all")
    assert [row[1:] for row in figures[3:]] == alone != [row[1:] for row in figures[:3]]
    assert lab.sql("select judge, count(*) from matches group by all") == [("judge", 3 * 8)]
    [row, *_] = lab.db.diff_judges("judge@v1", "judge")
    assert "Only one of the two played both orders" in row["warnings"][0]
    assert lab.sql("select distinct kind_a, kind_b from agreement") == [
        ("verdicts", "verdicts in one order")
    ]
    assert lab.run(**ONE).complete
    assert not lab.billed


def test_an_audit_plays_both_orders_with_the_very_same_judge(lab):
    lab.many_questions(1)
    lab.script("weak", lambda _: Completion("1. One point.\n2. Another.\n3. A third."))
    lab.run(**ONE | {"models": THREE[:2]})
    [row] = mtjudge.probe_verbosity(lab.file(**ONE), lab.db.path, workers=0)
    assert (row["results"], lab.sql("select label from judges")) == (1, [("judge",)])


def test_a_match_keeps_its_order_as_the_sweep_grows_and_under_another_judge(lab):
    def questions(ids):
        lab.questions([{"id": n, "category": "abc"[n % 3], "question": f"Q{n}?"} for n in ids])

    questions(range(3, 8))
    lab.run(**ONE | {"models": THREE[1:]})
    questions(range(12))
    lab.run(**ONE)
    assert lab.billed["judge"] == 3 * 12 - 5
    current = LEAD.format("").replace("verdicts group", "verdicts where bench = 'small' group")
    assert lab.value(current) == 0
    lab.run(**ONE, judges=[{"model": "sim-openai/judge", "parser": "fastchat"}])
    assert not lab.billed
    sweep = mtjudge.Sweep(**lab.keys(**ONE))
    assert mtjudge.rejudge(
        {"name": "new", "model": "sim-openai/judge"}, sweep, lab.db.path, workers=0
    ).complete
    orders = "select count(distinct (model_a, model_b, question_id, position_order)) from verdicts"
    assert lab.value(orders) == 36
    assert lab.value("select count(*) from verdicts where judge = 'new' and bench = 'small'") == 36


def test_an_unread_verdict_is_missing_for_both_models_in_samples_and_batches(lab):
    lab.many_questions(4)
    lab.script("judge", lambda p: Completion("Hmm.") if "Q1?" in p.text else None)
    judges = [{"model": "sim-openai/judge", "batch": True}]
    run = lab.run(**ONE | {"models": THREE[:2]}, samples=2, judges=judges)
    assert (run.complete, lab.billed["judge"]) == (False, 8)
    assert [(row["matches"], row["matches_expected"]) for row in run.results] == [(6, 8)] * 2
    assert lab.value(LEAD.format(", question_id")) == 0


def test_a_match_that_a_merge_has_in_both_orders_counts_once(lab, empty_database):
    keys, other = ONE | {"models": THREE[:2]}, lab.folder / "other.duckdb"
    lab.many_questions(2)
    lab.run(**keys, questions={"ids": [1]})
    shutil.move(lab.db.path, other)
    shutil.copyfile(empty_database, lab.db.path)
    lab.run(**keys)
    lab.db.merge(other)
    assert lab.value("select count(*) from verdicts") == 3
    assert lab.sql("select matches, wanted from win_rates") == [(2, 2)] * 2


def test_compare_takes_the_ratings_of_an_adaptive_tournament(lab):
    lab.many_questions(20)
    lab.simulator.models |= {f"m{n}": SimulatedModel(3 + 0.4 * n) for n in range(8)}
    keys = {"models": [f"sim-openai/m{n}" for n in range(8)], "modes": ["pairwise-adaptive"]}
    keys |= {"adaptive": {"share": 0.2}, "orders": "one"}
    calls = 28 * 20 // 5
    assert lab.plan(**keys)["judge"] == calls
    lab.script("judge", lambda p: error(400) if "Q7?" in p.text else None)
    assert not lab.run(**keys).complete
    lab.unscript()
    assert lab.run(**keys).complete
    assert lab.value("select count(*) from verdicts") == calls
    assert lab.value(LEAD.format("")) <= 1
    [row] = lab.db.compare("m7", "m0", max_drop=0.1)
    elo = dict(lab.sql("select model, rating from ratings"))
    assert row["new_value"] == pytest.approx(1 / (1 + 10 ** ((elo["m7"] - elo["m0"]) / 400)))
    assert (row["basis"], row["verdict"], row["turns"]) == ("ratings", "fail", row["expected"])
    assert row["ci_low"] < row["delta"] < row["ci_high"] < 0


def test_compare_keeps_the_matches_of_neighbours_where_they_tell_more(lab):
    lab.many_questions(60)
    lab.simulator.models |= {f"m{n}": SimulatedModel(q) for n, q in enumerate((2, 5, 7.5, 8.5))}
    keys = {"models": [f"sim-openai/m{n}" for n in range(4)], "modes": ["pairwise-adaptive"]}
    lab.run(**keys, adaptive={"share": 0.3}, orders="one")
    points = lab.sql(
        "select if(winner = 'tie', 0.5, (winner = 'model_b')::int) from verdicts "
        "where (model_a, model_b) = ('m2', 'm3')"
    )
    whole = lab.db.compare("m2", "m3", max_drop=0.2)[0]
    assert (whole["basis"], whole["verdict"]) == ("matches", "pass")
    assert whole["turns"] == whole["expected"] == len(points) < 0.9 * 60
    assert whole["new_value"] == pytest.approx(float(sum(p for (p,) in points)) / len(points))


def test_a_budget_stops_one_order_and_the_next_run_pays_only_for_the_rest(lab):
    lab.many_questions(4)
    judges = [{"model": "sim-openai/judge", "params": {"max_tokens": 500}}]
    keys = ONE | {"prices": PRICES, "judges": judges}
    lab.run(**keys, answers_only=True)
    lab.run(**keys, budget_usd=0.02)
    first = lab.billed["judge"]
    assert lab.run(**keys).complete
    assert 0 < first == 12 - lab.billed["judge"] < 12
    assert lab.value(LEAD.format("")) == 0
