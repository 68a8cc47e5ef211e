"""The bill before the run, and in SQL after it."""

import asyncio
import json
import os
import pty
import subprocess

import pytest

import mtjudge
from mtjudge.api import progress
from mtjudge.cli.options import Format
from mtjudge.cli.render.plan import print_plan
from mtjudge.planning.estimate import Forecast
from mtjudge.simulator import Limits, SimulatedModel
from support import PRICE, PRICES, THREE, cli, command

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


def test_the_hours_come_from_the_tightest_quota_that_is_known(lab):
    lab.simulator.models["judge"] = SimulatedModel(limits=Limits(rpm=6000))
    lab.run(questions={"limit": 1})
    models = ["sim-openai/weak", "sim-openai/fair"]
    rows = plan(lab, models=models, limits={"sim-openai/judge": {"rpm": 9000}})
    assert (rows["judge"]["hours"], rows["weak"]["hours"]) == (pytest.approx(14 / 6000 / 60), None)
    assert rows["judge"]["limited_by"] == "6,000 requests a minute for sim-openai/judge"
    shared = plan(lab, models=models, limits={"sim-openai": {"rpm": 2}})
    assert shared["weak"]["hours"] == pytest.approx((6 + 8 + 14) / 2 / 60)


def test_what_batches_and_adaptive_pairing_would_save_is_what_their_plans_show(lab, capsys):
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
    assert (adaptive["calls"], rows["m0"]["batch_saving_usd"]) == (180, None)
    print_plan(first, Format.TABLE)
    said = capsys.readouterr().out
    for words in ("In all: 2,000 calls, about $", "Lengths are guessed", "'batch: true' would"):
        assert words in said


def test_a_plan_needs_no_key_and_an_unknown_price_is_not_zero(lab):
    file = lab.file(models=["openai/gpt-6-luna"])
    done = cli("plan", file, "--format", "json")
    assert [row["cost_usd"] is None for row in json.loads(done.stdout)] == [False, True]
    assert "+ 8 unpriced calls" in done.stderr


@pytest.mark.parametrize(("typed", "flags", "calls"), [(b"n\n", [], 0), (b"", ["--yes"], 16)])
def test_on_a_terminal_a_costly_run_asks_first(lab, typed, flags, calls):
    file = lab.file(prices={"sim-openai": {"input": 5000, "output": 5000}})
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    # A session leader that opens a terminal takes it as its own.
    words = ["sh", "-c", 'exec "$@" <"$0" 2>"$0"', os.ttyname(theirs)]
    words += command("run", file, "--workers", 0, *flags)
    done = subprocess.run(words, start_new_session=True, capture_output=True, timeout=60)
    asked = b"Go on?" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (asked, len(lab.simulator.bills), done.returncode) == (
        bool(typed),
        calls,
        int(not calls),
    )


@pytest.mark.parametrize(
    ("calls", "cost", "budget", "has_terminal", "asks"),
    [
        (9, 11, None, True, True),
        (9, 11, None, False, False),
        (9, 11, 5, True, False),
        (9, 9, None, True, False),
        (9, None, None, True, False),
        (200_000, None, None, True, True),
    ],
)
def test_when_it_asks(monkeypatch, capsys, calls, cost, budget, has_terminal, asks):
    monkeypatch.setattr(progress, "_has_terminal", lambda: has_terminal)
    monkeypatch.setattr(progress, "_next_line", lambda: asyncio.sleep(0, "y\n"))
    forecasts = [Forecast("judge", "j", calls, 0, 0, cost, cost, cost)]
    asyncio.run(progress.Progress(False, 10).announce(forecasts, budget))
    assert ("Go on?" in capsys.readouterr().err) == asks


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
