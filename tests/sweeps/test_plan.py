"""The bill before the run, and in SQL after it."""

import json

import pytest

import mtjudge
from mtjudge.simulator import Limits, SimulatedModel
from support import PRICE, PRICES, THREE, invoke

BOTH = {"models": THREE, "modes": ["single", "pairwise-all"], "prices": PRICES}


def plan(lab, **keys):
    return {r["name"]: r for r in mtjudge.plan(mtjudge.Sweep(**lab.keys(**keys)), lab.db.path)}


def total(rows, field):
    return sum(row[field] for row in rows.values())


def test_after_a_pilot_the_calls_are_exact_and_the_cost_is_close(lab, capsys):
    lab.questions([{"id": n, "turns": [f"Q{n}?", "And?"]} for n in range(40)])
    lab.simulator.models |= {
        "good": SimulatedModel(8, reasoning_tokens=600),
        "judge": SimulatedModel(lifelike=True),
    }
    guess = plan(lab, **BOTH)
    lab.run(**BOTH, questions={"limit": 8})
    pilot, learned = lab.spent(), plan(lab, **BOTH)
    capsys.readouterr()

    lab.run(**BOTH)

    assert {name: row["calls"] for name, row in learned.items()} == lab.billed
    assert total(learned, "cost_usd") == pytest.approx(lab.spent() - pilot, rel=0.1)
    assert total(guess, "cost_low") < lab.spent() < total(guess, "cost_high")
    assert (guess["good"]["learned_from"], learned["good"]["learned_from"]) == (0, 16)
    assert learned["good"]["output_tokens"] > 64 * 600
    assert "To do: 768 calls, about $" in capsys.readouterr().err
    assert total(plan(lab, **BOTH), "cost_high") == 0


def test_a_sweep_too_large_to_build_whole_is_counted_exactly_and_sized_closely(lab):
    lab.questions([{"id": n, "turns": ["word " * 40 * n]} for n in range(1, 21)])
    models = [{"name": f"m{n}", "model": "sim-openai/fair"} for n in range(40)]

    few, many = (plan(lab, models=models[:n], modes=["pairwise-all"])["judge"] for n in (2, 40))

    assert (few["calls"], many["calls"]) == (20 * 2, 20 * 40 * 39)
    assert many["input_tokens"] == pytest.approx(few["input_tokens"] * 20 * 39, rel=0.01)


def test_the_hours_come_from_the_tightest_quota_that_is_known(lab):
    lab.simulator.models["judge"] = SimulatedModel(limits=Limits(rpm=6000))
    lab.run(questions={"limit": 1})
    models = ["sim-openai/weak", "sim-openai/fair"]
    rows = plan(lab, models=models, limits={"sim-openai/judge": {"rpm": 9000}})
    assert (rows["judge"]["hours"], rows["weak"]["hours"]) == (pytest.approx(14 / 6000 / 60), None)
    assert rows["judge"]["limited_by"] == "6,000 requests a minute for sim-openai/judge"
    shared = plan(lab, models=models, limits={"sim-openai": {"rpm": 2}})
    assert shared["weak"]["hours"] == pytest.approx((6 + 8 + 14) / 2 / 60)


def test_what_batches_and_adaptive_pairing_would_save_is_what_their_plans_show(lab):
    lab.many_questions(20)
    models = [{"name": f"m{n}", "model": "sim-gemini/fair"} for n in range(10)]
    keys = {"models": models, "prices": PRICES, "modes": ["pairwise-all"]}
    first = mtjudge.plan(lab.file(**keys), lab.db.path)
    rows = {row["name"]: row for row in first}
    batched = plan(lab, **keys, judges=[{"model": "sim-openai/judge", "batch": True}])["judge"]
    adaptive = plan(lab, **keys | {"modes": ["pairwise-adaptive"]})["judge"]
    judge = rows["judge"]
    assert judge["cost_usd"] - batched["cost_usd"] == pytest.approx(judge["batch_saving_usd"])
    assert judge["cost_usd"] - adaptive["cost_usd"] == pytest.approx(
        judge["adaptive_saving_usd"], rel=0.01
    )
    assert adaptive["calls"] == 180
    assert rows["m0"]["batch_saving_usd"] == pytest.approx(rows["m0"]["cost_usd"] / 2)
    said = invoke("plan", lab.file(**keys)).stdout
    for words in ("In all: 2,000 calls, about $", "Lengths are guessed", "adaptive' would save"):
        assert words in said


def test_batches_are_advised_for_the_built_in_simulator_and_work_there(lab, monkeypatch):
    monkeypatch.setenv("SIMULATOR_BASE_URL", f"{lab.simulator.url}/v1")
    keys = {"models": ["simulator/good"], "prices": {"simulator": PRICE}}
    said = invoke("plan", lab.file(**keys, judges=["simulator/judge"])).stdout
    assert "'batch: true' on each of" in said
    assert lab.run(**keys, judges=[{"model": "simulator/judge", "batch": True}]).complete
    assert {bill.prompt.model for bill in lab.simulator.bills if bill.batched} == {"judge"}


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_a_sweep_may_define_a_provider_of_its_own_named_simulator(lab, monkeypatch, api):
    monkeypatch.setenv("SIMULATOR_BASE_URL", f"{lab.simulator.url}/passed-over")
    own = {"simulator": lab.simulator.providers()[f"sim-{api}"]}
    keys = {"models": ["simulator/good"], "judges": ["simulator/judge"], "providers": own}
    assert "batch" not in invoke("plan", lab.file(**keys, prices={"simulator": PRICE})).stdout
    assert lab.run(**keys).complete
    assert {prompt.api for prompt in lab.simulator.received} == {api}


def test_a_plan_needs_no_key_and_an_unknown_price_is_not_zero(lab):
    file = lab.file(models=["openai/gpt-6-luna"])
    done = invoke("plan", file, "--format", "json")
    assert [row["cost_usd"] is None for row in json.loads(done.stdout)] == [False, True]
    assert "+ 8 unpriced calls" in done.stderr


def test_every_view_of_the_cost_adds_up_to_the_bill(lab):
    lab.run(**BOTH | {"models": THREE[:2]})
    first = lab.spent()
    lab.run(**BOTH, judges=[{"model": "sim-openai/judge", "batch": True}])
    for query in (
        *(
            f"select sum(cost_usd) from {view}"
            for view in ("daily_costs", "total_costs", "savings")
        ),
        "select sum(answering_usd + judging_usd) from candidate_costs",
    ):
        assert lab.value(query) == pytest.approx(lab.spent()), query
    own = "select sum(cost_usd) from costs where run_id = 2 and name = 'judge'"
    assert lab.sql("select reused, reuse_usd, batching_usd from savings order by run_id") == [
        (0, 0, 0),
        (48, pytest.approx(first), pytest.approx(lab.value(own))),
    ]
    graded, compared = (
        lab.value(f"select sum(cost_usd) from calls semi join ({which}) using (call_id)")
        for which in (
            "from grades where model = 'good'",
            "from verdicts where 'good' in (model_a, model_b)",
        )
    )
    assert lab.value("select judging_usd from candidate_costs where model = 'good'") == (
        pytest.approx(graded + compared / 2)
    )


def test_a_model_that_is_worse_and_dearer_is_off_the_frontier(lab):
    rates = dict(zip(THREE, (1, 100, 10), strict=True))
    prices = {model: {"input": rate, "output": rate} for model, rate in rates.items()}
    lab.run(models=[*THREE, "sim-openai/extra"], prices=prices | {"sim-openai/judge": PRICE})
    assert lab.sql("select model, on_frontier from value_for_money order by model") == [
        ("extra", None),
        ("fair", False),
        ("good", True),
        ("weak", True),
    ]


def test_with_no_terminal_a_costly_run_does_not_ask(lab):
    file = lab.file(prices={"sim-openai": {"input": 5000, "output": 5000}})
    assert mtjudge.run(file, workers=0, ask_above_usd=1).complete
