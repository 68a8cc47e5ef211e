"""Service tiers: asked for in the sweep, and priced as each reply reports."""

import re

import pytest

import mtjudge
from mtjudge.errors import InputError
from mtjudge.simulator import Completion
from support import PRICE, PRICES, error, invoke, timing

ROUTES = [("openai", "openai"), ("openai", "responses"), ("gemini", "gemini")]


def keys(provider="openai", **model):
    return {"models": [{"model": f"sim-{provider}/weak", **model}], "prices": PRICES}


def planned(lab, **model):
    return mtjudge.plan(mtjudge.Sweep(**lab.keys(**keys(**model))), lab.db.path)[0]


@pytest.mark.parametrize(("provider", "api"), ROUTES)
def test_flex_costs_half_except_where_a_reply_comes_at_the_standard_tier(
    lab, capsys, provider, api
):
    lab.script("weak", lambda p: Completion("So.", tier="standard") if "ice" in p.text else None)
    assert lab.run(**keys(provider, api=api, tier="flex"), answers_only=True).complete
    assert {prompt.tier for prompt in lab.sent("weak")} == {"flex"}
    assert capsys.readouterr().err.count("asks for the tier 'flex', but a reply does not") == 1
    tiers = lab.sql("select service_tier, count(*) from calls group by all order by all")
    assert tiers == [("flex", 6), ("standard", 2)]
    standard = sum(3 * b.input_tokens + 15 * b.output_tokens for b in lab.simulator.bills) / 1e6
    [figures] = lab.sql("select cost_usd, tiers_usd from savings")
    assert figures == pytest.approx((lab.spent(), standard - lab.spent()))
    assert lab.simulator.billing.ledger()["flex"] == 6


def test_the_plan_and_later_prices_follow_the_tier_which_starts_no_version(lab):
    usual, flex = planned(lab), planned(lab, tier="flex")
    assert flex["cost_usd"] == pytest.approx(usual["cost_usd"] / 2)
    assert (flex["batch_saving_usd"], usual["batch_saving_usd"] > 0) == (None, True)
    lab.run(**keys(tier="flex") | {"prices": {}})
    assert lab.plan(**keys()).total() == 0
    lab.db.reprice(lab.file(**keys()))
    assert lab.value("select sum(cost_usd) from calls") == pytest.approx(lab.spent())
    answers = [bill for bill in lab.simulator.bills if bill.prompt.model == "weak"]
    standard = sum(3 * bill.input_tokens + 15 * bill.output_tokens for bill in answers) / 1e6
    listed = lab.value("select usd_per_1000_answers from value_for_money")
    assert listed == pytest.approx(1000 * standard / 8)


def test_a_budget_holds_although_every_reply_comes_at_the_standard_tier(lab):
    lab.script("weak", lambda _: Completion("word " * 800, tier="standard"))
    lab.one_question()
    # A reply costs 1.5 cents, which is more than the worst case at the flex price.
    run = lab.run(**keys(tier="flex", params={"max_tokens": 1000}), budget_usd=0.01)
    assert (run.outcome, lab.spent()) == ("budget", 0)


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [("openai", lambda: error(429, code="resource_unavailable")), ("gemini", lambda: error(503))],
)
def test_a_lack_of_capacity_is_waited_out_and_costs_nothing(lab, provider, refusal):
    timing(longest_backoff=0.001, pause_after_429=0.0001)
    lab.one_question()
    lab.script("weak", lambda _: refusal() if len(lab.simulator.received) <= 50 else None)
    run = lab.run(**keys(provider, tier="flex"), answers_only=True, budget_usd=0.05)
    assert (run.complete, run.status[0]["unanswered_calls"]) == (True, 0)


def test_the_wait_for_capacity_ends_with_the_sweeps_patience(lab):
    timing(longest_backoff=0.001)
    lab.one_question()
    lab.script("weak", lambda _: error(503))
    assert not lab.run(**keys("gemini", tier="flex"), answers_only=True, patience=0.01).complete


def test_a_tier_with_no_known_price_is_told_of_and_counts_as_standard_unless_asked_for(lab, capsys):
    lab.one_question()
    told = invoke("plan", lab.file(**keys(tier="priority")))
    assert "weak has no known price at the tier 'priority'" in told.output
    told = invoke("plan", lab.file(**keys(params={"service_tier": "priority"})))
    assert "its 'prices' are taken to be that tier's" in told.output
    lab.script("weak", lambda _: Completion("So.", tier="priority"))
    lab.run(**keys(), answers_only=True)
    assert "served at the tier 'priority', whose price is unknown" in capsys.readouterr().err
    standard = pytest.approx(lab.spent() / 2)
    assert lab.sql("select service_tier, cost_usd from calls") == [("priority", standard)]
    dearer = {"prices": {"sim-openai": {"input": 30, "output": 150}}}
    [row] = lab.db.reprice(lab.file(**keys(tier="priority") | dearer))
    assert (row["new_usd"], row["kept_calls"]) == (standard, 1)
    prices = {"sim-openai": PRICE | {"tiers": {"priority": 2}}}
    [row] = lab.db.reprice(lab.file(**keys() | {"prices": prices}))
    assert row["new_usd"] == pytest.approx(lab.spent())


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        (keys(tier="flex", batch=True), "Keep either 'tier' or 'batch'"),
        (keys("anthropic", tier="flex"), "has no flex tier"),
        (keys(model="ollama/m", tier="flex"), "'ollama' has no flex tier"),
        (keys(model="ollama/m", batch=True), "OpenAI's, Anthropic's or Gemini's own API"),
        (keys(tier="flex", params={"service_tier": "flex"}), "name a service tier too"),
        (keys(tier="priority") | {"budget_usd": 1}, "tiers: {priority: MULTIPLE}"),
        (keys() | {"prices": {"sim-openai": PRICE | {"tiers": {"flx": 1}}}}, "flex"),
    ],
)
def test_what_cannot_be_had_is_refused_before_any_call(lab, sweep, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        lab.run(**sweep) if "budget_usd" in sweep else lab.plan(**sweep)
