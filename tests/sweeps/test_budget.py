"""The cap holds, by the provider's books."""

import asyncio
import itertools
import re
from dataclasses import replace

import pytest

import mtjudge
from gateway import Gateway
from mtjudge import InputError
from mtjudge.cli.render.status import describe_failures
from mtjudge.simulator import Completion, SimulatedModel
from support import PRICES, THREE, error, invoke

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
    books = lab.simulator.billing.ledger()
    assert (books["billed"], books["billed_twice"]) == (32 * (3 + 3 + 6), 0)


def test_at_the_cap_it_exits_4_and_says_what_finishing_costs(lab):
    lab.many_questions(24)
    file = lab.file(**keys(budget_usd=100))
    done = invoke("run", file, "--budget", 0.2, "--workers", 0)
    so_far, calls = lab.spent(), len(lab.simulator.bills)
    left, cost = re.search(r"To finish: (\d+) calls, about \$([\d.]+)", done.stderr).groups()
    assert (done.exit_code, "raise --budget" in done.stderr) == (4, True)
    assert lab.run(**keys(budget_usd=100)).outcome == "complete"
    assert int(left) == len(lab.simulator.bills) - calls
    assert float(cost) == pytest.approx(lab.spent() - so_far, rel=0.1)


def test_the_cap_holds_where_every_reply_is_as_long_as_it_may_be(lab):
    lab.many_questions(100)
    lab.simulator.script = lambda prompt: Completion("x", "length", reasoning_tokens=prompt.cap - 1)
    assert lab.run(**keys(budget_usd=0.2)).outcome == "budget"
    assert 0.18 < lab.spent() <= 0.2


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


def one_model(gateway, params=None, api="openai", **more):
    model = {"model": f"sim-{api}/weak", "params": params or {"max_tokens": 1000}} | more
    return {"models": [model], "prices": gateway.prices, "answers_only": True}


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        {"prompt_tokens": 12, "completion_tokens": 0},
        {"prompt_tokens": 1, "completion_tokens": 1},
        None,
    ],
)
@pytest.mark.parametrize("batch", [False, True])
def test_the_cap_holds_where_the_usage_is_missing_or_false(lab, usage, batch):
    lab.many_questions(100)
    gateway = Gateway(lab, lambda p: gateway.reply(p, "word " * 800, usage=usage))

    run = lab.run(**one_model(gateway, batch=batch), budget_usd=0.25)

    assert run.outcome == "budget"
    assert 0.2 < gateway.spent <= 0.25
    is_stated = bool(usage and usage["completion_tokens"])
    assert lab.value("select count(cost_usd) > 0 from calls") == is_stated


@pytest.mark.parametrize("status", [504, 524, 408])
def test_a_gateways_timeout_counts_against_the_cap_and_is_tried_three_times(lab, status):
    def worked_in_vain(prompt):
        gateway.bill(prompt, prompt.cap)
        return error(status, "upstream took too long")

    gateway = Gateway(lab, worked_in_vain)
    lab.one_question()
    run = lab.run(**one_model(gateway))
    assert (len(lab.sent("weak")), run.status[0]["unanswered_calls"]) == (3, 3)
    assert lab.sql("select status, cause from answers") == [("failed", "timeout")]
    assert "leaves out 3 attempts" in "".join(describe_failures(run.status))

    lab.many_questions(40)
    gateway.spent = 0
    lab.script("weak", lambda p: worked_in_vain(p) if "1" in p.text else gateway.reply(p, "Yes."))
    assert not lab.run(**one_model(gateway), budget_usd=0.1).complete
    assert 0.04 < gateway.spent <= 0.1


def test_an_endpoint_that_only_times_out_is_stopped_before_it_has_used_the_others_budget(lab):
    lab.many_questions(60)
    lab.script("weak", lambda _: error(504))
    models = [{"model": THREE[0], "params": {"max_tokens": 8000}}, THREE[1]]

    run = lab.run(models=models, prices=PRICES, budget_usd=1, answers_only=True)

    assert (run.outcome, lab.billed["fair"]) == ("incomplete", 60)
    assert lab.sql("select distinct name, cause from failures") == [("weak", "timeout")]


@pytest.mark.parametrize(
    ("api", "params", "heeded"),
    [
        ("gemini", {"generationConfig": {"maxOutputTokens": 6000}}, 6000),
        ("gemini", {"generation_config": {"max_output_tokens": 6000}}, 6000),
        ("openai", {"max_tokens": 100, "max_completion_tokens": 8000}, 8000),
    ],
)
def test_the_cap_holds_however_the_output_limit_is_spelled(lab, api, params, heeded):
    lab.many_questions(40)
    gateway = Gateway(lab, lambda p: gateway.reply(p, "Yes.", hidden=heeded - 1))
    assert lab.run(**one_model(gateway, params, api), budget_usd=0.5).outcome == "budget"
    assert 0.4 < gateway.spent <= 0.5


@pytest.mark.parametrize(
    "params", [{"candidateCount": 2}, {"generationConfig": {"candidate_count": 4}}, {"best_of": 3}]
)
def test_several_replies_to_one_call_are_refused(lab, params):
    with pytest.raises(InputError, match="pays for several replies"):
        lab.run(models=[{"model": THREE[2], "params": params}])
    assert lab.run(models=[{"model": THREE[2], "params": {"candidateCount": 1}}]).complete


@pytest.mark.parametrize("batch", [False, True])
def test_reasoning_that_is_billed_beside_the_cap_is_learned_from_the_first_reply(
    lab, capsys, batch
):
    lab.many_questions(300)
    gateway = Gateway(lab, lambda p: gateway.reply(p, "Yes.", hidden=8000))
    keys = one_model(gateway, {"max_tokens": 100}, batch=batch)

    assert lab.run(**keys, budget_usd=1).outcome == "budget"

    assert 0.8 < gateway.spent <= 1
    assert capsys.readouterr().err.count("weak was billed above its worst case") == 1
    # The next run knows, and does not make a call that its budget cannot pay for.
    gateway.spent = 0
    assert (lab.run(**keys, budget_usd=0.05).outcome, gateway.spent) == ("budget", 0)


@pytest.mark.parametrize("hidden", [lambda n: 60 if n % 3 < 2 else 8000, lambda n: 500 + n * 300])
def test_a_batch_of_replies_that_overrun_unevenly_passes_the_cap_by_two_calls_at_most(lab, hidden):
    lab.many_questions(300)
    count = itertools.count()
    gateway = Gateway(lab, lambda p: gateway.reply(p, "Yes.", hidden=hidden(next(count))))
    lab.run(**one_model(gateway, {"max_tokens": 100}, batch=True), budget_usd=0.5)
    assert 0.25 < gateway.spent <= 0.5 + 2 * 0.04


def test_a_later_run_reserves_what_the_provider_has_charged_before(lab):
    lab.many_questions(30)
    usage = {"prompt_tokens": 20, "completion_tokens": 20, "cost": 0.02}
    gateway = Gateway(lab, lambda p: gateway.reply(p, "Yes.", usage=usage))
    lab.run(**one_model(gateway, {"max_tokens": 100}), questions={"limit": 10})
    lab.run(**one_model(gateway, {"max_tokens": 100}), budget_usd=0.05)
    assert len(lab.sent("weak")) == 10 + 2


def test_a_budget_below_one_such_reply_is_passed_by_that_reply_alone(lab):
    lab.many_questions(100)
    gateway = Gateway(lab, lambda p: gateway.reply(p, "Yes.", hidden=8000))
    lab.run(**one_model(gateway, {"max_tokens": 100}), budget_usd=0.05)
    assert len(lab.sent("weak")) == 1


def test_a_raised_cap_reaches_the_request_however_the_cap_is_spelled(lab):
    lab.one_question()
    lab.simulator.models["good"] = SimulatedModel(8, reasoning_tokens=500)
    models = [{"model": THREE[2], "params": {"generationConfig": {"maxOutputTokens": 400}}}]
    assert not lab.run(models=models).complete
    assert lab.run(models=models, retry="exhausted", max_tokens=4000).complete


@pytest.mark.parametrize("key", ["MyBox", "MYBOX/weak"])
def test_a_providers_name_is_matched_whatever_its_letter_case(lab, key):
    box = {"MyBox": lab.simulator.providers()["sim-openai"]}
    keys = {
        "providers": box,
        "models": ["MyBox/weak", "mybox/good"],
        "judges": ["MyBox/judge"],
        "modes": ["pairwise-baseline"],
        "baseline": "MyBox/good",
        "limits": {key: {"concurrency": 1}},
    }
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=0.02)
    assert lab.run(**keys, prices={key: {"input": 1, "output": 1}}).complete
    assert lab.simulator.billing.accounts["weak"].peak_in_flight == 1
    assert lab.value("select unpriced_calls from costs where name = 'weak'") == 0
    with pytest.raises(InputError, match="'MyBox' and 'mybox' are one name"):
        lab.run(**keys | {"providers": box | {"mybox": box["MyBox"]}})


def test_a_probe_keeps_to_one_budget_over_both_of_its_steps(lab):
    lab.many_questions(12)
    listed = "Three things:\n1. {0} is one.\n2. {0} is two.\n3. {0} is three."
    lab.script("weak", lambda p: Completion(listed.format(p.text)))
    file = lab.file(**keys() | {"models": MODELS[:1], "modes": ["single"]})
    mtjudge.run(file, workers=0)
    lab.script("judge", lambda p: Completion("[[C]]", reasoning_tokens=590))
    before = lab.spent()

    done = invoke("audit", "verbosity", file, "--probe", "--budget", 0.2, "--workers", 0)

    assert done.exit_code == 4
    assert 0.17 < lab.spent() - before <= 0.2


def test_a_stalled_model_holds_up_no_other_under_a_budget_of_twice_the_cost(lab):
    lab.many_questions(40)
    lab.simulator.models["weak"] = SimulatedModel(3, seconds=30)
    # The first, wide estimate is above this budget.
    sweep = keys(budget_usd=1.5) | {"modes": ["single"]}

    async def until_the_others_are_graded():
        run = mtjudge.run_async(mtjudge.Sweep(**lab.keys(**sweep)), workers=0)
        task = asyncio.create_task(run)
        weak = lab.simulator.billing.accounts["weak"]
        while len(lab.sent("judge")) < 80 and not weak.last_reply_at:
            assert not task.done(), task.result()
            await asyncio.sleep(0.02)
        while not task.done():
            task.cancel()
            await asyncio.sleep(0.05)

    asyncio.run(until_the_others_are_graded())
    assert lab.value("select count(*) from answers where model = 'weak'") == 0
    assert len(lab.sent("judge")) == 80
