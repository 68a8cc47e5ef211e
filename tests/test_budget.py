"""The cap holds, by the provider's books."""

import asyncio
import re
from dataclasses import replace

import pytest

from mtjudge import InputError
from mtjudge.engine.purse import Purse, charge
from mtjudge.providers.values import Failure, Reply
from mtjudge.simulator import Completion
from support import PRICES, THREE, cli

MODELS = ["sim-openai/weak", "sim-anthropic/fair", "sim-openai/good"]


def keys(batch=False, **more):
    def entry(model):
        return {"model": model, "batch": batch, "params": {"max_tokens": 600}}

    return {
        "models": list(map(entry, MODELS)),
        "judges": [entry("sim-openai/judge")],
        "modes": ["single", "pairwise-all"],
        "prices": PRICES,
    } | more


@pytest.mark.parametrize(("faults", "batch"), [(0.2, False), (0.1, True)])
def test_the_cap_is_nearly_used_never_passed_and_lifting_it_pays_nothing_twice(lab, faults, batch):
    lab.questions([{"id": n, "turns": [f"Q{n}?", "And?"]} for n in range(16)])
    models = lab.simulator.models
    models |= {name: replace(model, faults=faults) for name, model in models.items()}
    cap = 0.25 if batch else 0.5

    run = lab.run(**keys(batch, budget_usd=cap))

    assert (run.outcome, run.complete) == ("budget", False)
    assert 0.9 * cap < lab.spent() <= cap
    # Even to within the question that the money ended on.
    graded = [row["graded"] for row in run.results]
    assert 8 < min(graded) <= max(graded) <= min(graded) + 2
    assert lab.value("select count(*) from answers") <= sum(graded) + 6
    assert lab.run(**keys(batch)).complete
    books = lab.simulator.books.ledger()
    assert (books["billed"], books["billed_twice"]) == (32 * (3 + 3 + 6), 0)


def test_at_the_cap_it_exits_4_and_says_what_finishing_costs(lab):
    lab.many_questions(24)
    file = lab.file(**keys(budget_usd=100))
    done = cli("run", file, "--budget", 0.2, "--workers", 0)
    so_far, calls = lab.spent(), len(lab.simulator.bills)
    left, cost = re.search(r"To finish: (\d+) calls, about \$([\d.]+)", done.stderr).groups()
    assert (done.returncode, "raise --budget" in done.stderr) == (4, True)
    assert lab.run(**keys(budget_usd=100)).outcome == "complete"
    assert int(left) == len(lab.simulator.bills) - calls
    assert float(cost) == pytest.approx(lab.spent() - so_far, rel=0.1)


def test_the_cap_holds_where_every_reply_is_as_long_as_it_may_be(lab):
    lab.many_questions(100)
    lab.simulator.script = lambda prompt: Completion("x", "length", reasoning_tokens=prompt.cap - 1)
    assert lab.run(**keys(budget_usd=0.2)).outcome == "budget"
    assert 0.18 < lab.spent() <= 0.2


def test_a_batch_that_only_live_calls_kept_out_gets_its_turn_but_does_not_spin():
    purse = Purse(1)
    assert asyncio.run(purse.reserve(0.9))
    assert not purse.hold(0.5)
    purse.settle(0.9, 0.1)
    assert [purse.has_room_again(), purse.has_room_again()] == [True, False]


def test_a_budget_of_nothing_makes_no_call(lab):
    assert lab.run(**keys(budget_usd=0)).outcome == "budget"
    assert not lab.simulator.received


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prices": {}}, r"under 'prices'.*\n  sim-openai/weak: \{input: PRICE, output: PRICE\}"),
        (
            {"models": [{"model": THREE[0], "params": {"max_tokens": None}}, THREE[1]]},
            "needs an output cap",
        ),
    ],
)
def test_a_budget_that_could_not_be_kept_is_refused_before_any_call(lab, change, message):
    with pytest.raises(InputError, match=message):
        lab.run(**keys(budget_usd=5) | change)
    assert not lab.simulator.received


@pytest.mark.parametrize(
    ("outcome", "seconds", "expected"),
    [
        (Reply("", cost_usd=0.1), 9, 0.1),
        (Reply("no usage"), 9, 1),
        (None, 0, 1),
        (Failure("timeout", ""), 9, 1),
        (Failure("connection", ""), 9, 1),
        (Failure("connection", ""), 0.1, 0),
        (Failure("throttled", ""), 9, 0),
        (Failure("unavailable", "", billed=Reply("", cost_usd=0.2)), 9, 0.2),
    ],
)
def test_an_attempt_that_may_have_been_billed_counts_as_its_worst_case(outcome, seconds, expected):
    assert charge(outcome, seconds, worst=1) == expected
