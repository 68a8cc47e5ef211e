"""Batches: half the price, and never submitted twice."""

import subprocess
import sys
from collections import Counter

import pytest

from mtjudge.engine import courier
from mtjudge.simulator import Completion, SimulatedModel
from support import PRICES, cli, error

APIS = pytest.mark.parametrize("api", ["openai", "anthropic"])
CALLS = 8 + 8


def keys(api, batch=True):
    models, judges = ([{"model": f"sim-{api}/{n}", "batch": batch}] for n in ("weak", "judge"))
    return {"models": models, "judges": judges, "prices": PRICES}


def submitted(lab):
    batches = (batch for batch in lab.simulator.batches.all if not batch.planted)
    return Counter(id_ for batch in batches for id_ in batch.custom_ids)


def assert_paid_once(lab):
    assert (len(lab.simulator.bills), lab.simulator.books.ledger()["billed_twice"]) == (CALLS, 0)
    assert lab.value("select sum(cost_usd) from calls") == pytest.approx(lab.spent())
    assert lab.value("select graded from scores") == 8


def once_at(lab, step, act):
    pending = [act]
    lab.simulator.batches.intercept = lambda at: pending.pop()() if pending and at == step else None


@APIS
def test_a_batched_sweep_costs_half_and_going_live_pays_nothing(lab, api):
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)
    live = sum(3 * b.input_tokens + 15 * b.output_tokens for b in lab.simulator.bills) / 1e6
    assert lab.spent() == pytest.approx(live / 2)
    lab.run(
        **keys(api, batch=False) | {"judges": [{"model": f"sim-{api}/judge", "parser": "fastchat"}]}
    )
    assert not lab.billed


KILLED = """
import sys, mtjudge
from mtjudge.engine import stages
stages.FIRST_POLL_SECONDS = 0.01
mtjudge.run(sys.argv[1], workers=0)
"""


@pytest.mark.parametrize(
    ("api", "step"),
    [("openai", step) for step in ("upload", "create", "created", "poll", "results")]
    + [("anthropic", step) for step in ("create", "created", "poll", "results")],
)
def test_killed_at_any_step_it_submits_nothing_twice(lab, api, step):
    batches = lab.simulator.batches
    with subprocess.Popen([sys.executable, "-c", KILLED, lab.file(**keys(api))]) as process:
        once_at(lab, step, lambda: process.kill() or error(500))
        assert process.wait(60) == -9
    # Newer batches of the same size, which must be paged past and told from ours.
    batches.page_size = 1
    batches.plant(api, 4)
    batches.plant(api, 4)
    batches.end()

    assert lab.run(**keys(api)).complete

    assert_paid_once(lab)
    assert set(submitted(lab).values()) == {1}


@APIS
@pytest.mark.parametrize(
    ("step", "status"), [("created", 500), ("create", 500), ("create", 429), ("results", 502)]
)
def test_an_error_on_the_way_submits_nothing_twice(lab, api, step, status):
    once_at(lab, step, lambda: error(status))
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)
    assert set(submitted(lab).values()) == {1}


@APIS
def test_detached_runs_fetch_and_go_on_and_a_live_run_waits_for_what_is_out(lab, api):
    lab.simulator.batches.hold = True
    done = cli("run", lab.file(**keys(api)), "--detach")
    assert (done.returncode, "Run the same command later" in done.stderr) == (0, True)
    assert lab.run(**keys(api), detach=True).outcome == "detached"
    assert (submitted(lab).total(), lab.plan(**keys(api)).total()) == (4, CALLS - 4)
    assert lab.run(**keys(api, batch=False), detach=True).outcome == "detached"
    assert not lab.simulator.bills
    lab.simulator.batches.end()
    assert lab.run(**keys(api, batch=False)).complete
    assert_paid_once(lab)


@APIS
@pytest.mark.parametrize("rest", ["expired", "cancelled"])
def test_of_a_batch_that_ends_early_only_the_rest_goes_again(lab, api, rest):
    lab.simulator.batches.hold = True
    lab.run(**keys(api), detach=True)
    lab.simulator.batches.end(share=0.5, rest=rest)
    lab.simulator.batches.hold = False
    # Whoever cancelled it does not want it sent again at once.
    assert lab.run(**keys(api)).complete == (rest == "expired")
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)


@APIS
@pytest.mark.parametrize("limit", ["most_requests", "most_queued_requests", "most_bytes"])
def test_a_providers_limits_are_found_and_kept_to(lab, api, limit):
    setattr(lab.simulator.batches, limit, 5000 if limit == "most_bytes" else 3)
    assert lab.run(**keys(api)).complete
    assert_paid_once(lab)


def test_our_own_limit_splits_a_batch(lab, monkeypatch):
    monkeypatch.setattr(courier, "MOST_REQUESTS", 3)
    lab.run(**keys("openai"))
    assert max(len(batch.custom_ids) for batch in lab.simulator.batches.all) == 3
    assert_paid_once(lab)


@APIS
def test_a_lines_error_is_read_as_a_live_one_would_be(lab, api):
    lab.simulator.models["weak"] = SimulatedModel(3, refuses=("temperature",))
    replies = {"slogan": lambda: error(400), "snow": lambda: Completion("Hmm.")}
    lab.script(
        "judge", lambda p: next((r() for word, r in replies.items() if word in p.text), None)
    )
    assert not lab.run(**keys(api)).complete
    assert lab.sql("select status, count(*) from grades group by all order by all") == [
        ("failed", 1),
        ("ok", 6),
        ("unparsed", 1),
    ]
    lab.unscript()
    assert lab.run(**keys(api), retry="unparsed").complete
    assert lab.billed == {"judge": 2}


@APIS
def test_a_batch_out_of_reach_is_sent_again_only_when_that_is_asked_for(lab, api):
    lab.simulator.batches.hold = True
    lab.run(**keys(api), detach=True)
    lab.simulator.batches.hold = False
    lab.simulator.batches.intercept = lambda step: error(404) if step == "poll" else None
    run = lab.run(**keys(api))
    assert "--retry lost-batch" in run.status[0]["failures"][0]["remedy"]
    assert submitted(lab).total() == 4
    once_at(lab, "poll", lambda: error(404))
    assert lab.run(**keys(api), retry="lost-batch").complete


def test_batches_that_are_out_count_against_the_next_runs_budget(lab):
    lab.many_questions(200)
    lab.simulator.batches.hold = True
    for _ in range(2):
        lab.run(**keys("openai"), budget_usd=0.1, detach=True)
    assert len(lab.simulator.batches.all) == 1
