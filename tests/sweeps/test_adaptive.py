"""Adaptive pairing, through the engine."""

import shutil

import numpy as np
import pytest

from mtjudge.simulator import Completion, SimulatedModel
from support import PRICES, THREE, error

COUNT, QUESTIONS = 10, 20


@pytest.fixture
def keys(lab):
    lab.many_questions(QUESTIONS)
    lab.simulator.models |= {f"m{n}": SimulatedModel(2 + 0.6 * n) for n in range(COUNT + 1)}
    models = [f"sim-openai/m{n}" for n in range(COUNT)]
    return {"models": models, "modes": ["pairwise-adaptive"], "adaptive": {"share": 0.2}}


def played(lab):
    return lab.sql("select model_a, model_b, question_id from matches order by all")


def test_a_share_ranks_the_models_and_all_pairs_reuses_its_calls(lab, keys):
    all_pairs = COUNT * (COUNT - 1) * QUESTIONS
    planned = lab.plan(**keys)["judge"]
    run = lab.run(**keys)
    assert (run.complete, lab.billed["judge"]) == (True, planned)
    assert planned == 0.2 * all_pairs == 2 * len(played(lab))
    rows = run.results
    assert np.corrcoef([int(row["model"][1:]) for row in rows], range(COUNT))[0, 1] < -0.9
    assert {row["ranked_by"] for row in rows} == {"rating"}
    assert lab.run(**keys).complete
    assert not lab.billed

    lab.run(**keys | {"models": [*keys["models"], f"sim-openai/m{COUNT}"]})
    assert 0 < lab.billed["judge"] <= 0.2 * 2 * COUNT * QUESTIONS

    lab.run(**keys | {"modes": ["pairwise-all"], "adaptive": None})
    assert (
        lab.value("select count(*) from verdicts where 'm10' not in (model_a, model_b)")
        == all_pairs
    )
    assert lab.simulator.billing.ledger()["billed_twice"] == 0


def test_stopped_by_a_budget_and_resumed_in_batches_it_plays_the_same_matches(
    lab, keys, empty_database
):
    lab.run(**keys)
    unbroken = played(lab)
    shutil.copyfile(empty_database, lab.db.path)
    assert lab.run(**keys, prices=PRICES, budget_usd=1.3).outcome == "budget"
    assert 0 < len(played(lab)) < len(unbroken)
    assert lab.run(**keys, judges=[{"model": "sim-openai/judge", "batch": True}]).complete
    assert played(lab) == unbroken


def test_failures_end_the_run_as_missing_and_the_next_one_mends_them(lab, keys):
    replies = {"Q7?": lambda: error(400), "Q8?": lambda: Completion("Hmm.")}
    lab.script(
        "judge", lambda p: next((r() for word, r in replies.items() if word in p.text), None)
    )
    assert not lab.run(**keys).complete
    lab.unscript()
    assert not lab.run(**keys).complete
    assert lab.run(**keys, retry="unparsed").complete
    assert lab.sql("select status, count(*) from verdicts group by all") == [("ok", 360)]


def test_a_target_width_stops_by_itself(lab, keys):
    run = lab.run(**keys | {"adaptive": {"width": 500}})
    assert max(row["rating_high"] - row["rating_low"] for row in run.results) <= 500
    assert lab.billed["judge"] < COUNT * (COUNT - 1) * QUESTIONS


def test_a_target_that_is_out_of_reach_is_said_to_be_with_the_advice_that_applies(lab, capsys):
    def said(**adaptive):
        lab.run(models=THREE, modes=["pairwise-adaptive"], adaptive=adaptive)
        return capsys.readouterr().err

    lab.script("good", lambda _: error(400))
    assert "3 models played no match. Raise 'share'" in said(share=0.01)
    assert "1 model played no match.\n" in said(share=0.5)
    lab.unscript()
    assert "above the 'width' of 1. That takes more questions.\n" in said(width=1)
