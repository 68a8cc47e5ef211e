"""What a reply costs at each service tier."""

from datetime import UTC, datetime
from typing import get_args

import pytest

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Price, PricedTier
from mtjudge.providers.prices import cost_of, most_cost_of, priced
from mtjudge.providers.tiers import with_tier_in
from mtjudge.providers.values import Reply, Usage

TODAY = datetime(2026, 12, 20, tzinfo=UTC)
USAGE = Usage(1000, 1000)
OURS = Price(input=100, output=900)  # A dollar for USAGE.


def endpoint(provider="own", model="m", **more):
    price_list = {"own": None, "gemini": "google"}.get(provider, provider)
    return Endpoint(provider, model, "openai", "", price_list=price_list, **more)


def cost(tier, where, **more):
    return priced(Reply("", usage=USAGE, service_tier=tier, **more), where, TODAY).cost_usd


@pytest.mark.parametrize(
    ("provider", "model", "tier", "multiple"),
    [
        ("openai", "gpt-5.4", "default", 1),
        ("openai", "gpt-5.4", "flex", 0.5),
        ("openai", "gpt-5.5", "priority", 2.5),
        ("openai", "gpt-6.2-sol-healthcare", "priority", 2),  # It is listed only as `fast`.
        ("openai", "gpt-5.4", "scale", None),
        ("openai", "gpt-5.4", "<never heard of>", None),
        ("anthropic", "claude-opus-5", "fast", 2),
        ("anthropic", "claude-opus-5", "priority", None),
        ("gemini", "gemini-4-argon", "priority", 1.8),
        ("gemini", "gemini-3.8-flash", "flex", 0.5),  # The list has no tiers for this one.
        ("gemini", "gemini-3.8-flash", "priority", None),
        ("groq", "llama-3.3-70b-versatile", "on_demand", 1),
        ("groq", "llama-3.3-70b-versatile", "flex", 1),
    ],
)
def test_a_listed_model_costs_its_tiers_price_or_else_the_standard_one_unless_it_asked(
    provider, model, tier, multiple
):
    standard = cost(None, where := endpoint(provider, model))
    assert standard > 0
    asking = endpoint(provider, model, tier=tier if tier in get_args(PricedTier) else "other")
    assert cost(tier, asking) == (multiple and pytest.approx(multiple * standard))
    assert cost(tier, where) == pytest.approx((multiple or 1) * standard)
    assert cost(tier, where, batched=True) == pytest.approx(standard / 2)


@pytest.mark.parametrize(
    ("asked", "reported", "tiers", "usd"),
    [
        ("flex", "flex", {}, 0.5),
        ("flex", "flex", {"flex": 0.7}, 0.7),
        ("flex", "default", {}, 1),
        ("flex", None, {}, 1),
        ("priority", "priority", {}, None),
        ("priority", "standard", {"priority": 2}, 1),
        ("priority", None, {"priority": 2}, 2),
        (None, "turbo", {"other": 3}, 3),
        (None, "scale", {}, 1),
        (None, "priority", {}, 1),
        ("flex", "provisioned_throughput", {}, 1),
    ],
)
def test_stated_prices_are_the_standard_ones(asked, reported, tiers, usd):
    price = Price(input=100, output=900, tiers=tiers)
    assert cost(reported, endpoint(price=price, tier=asked)) == usd


@pytest.mark.parametrize(
    ("params", "reported"),
    [({"service_tier": "flex"}, "flex"), ({"service_tier": "fast"}, "priority")],
)
def test_but_they_are_the_price_of_a_tier_that_params_ask_for(params, reported):
    assert cost(reported, with_tier_in(params, endpoint(price=OURS))) == 1


def test_priority_in_params_is_priced_as_priority_where_a_reply_does_not_say():
    where = endpoint("openai", "gpt-5.5")
    asking = with_tier_in({"service_tier": "priority"}, where)
    assert cost(None, asking) == pytest.approx(2.5 * cost(None, where))


def test_the_savings_add_up_to_the_standard_price_with_no_cache():
    where = endpoint(price=Price(input=100, output=900, cached_input=0))
    reply = priced(Reply("", usage=Usage(1000, 1000, 1000), service_tier="flex"), where, TODAY)
    parts = reply.cost_usd, reply.cache_saving_usd, reply.tier_saving_usd
    assert parts == pytest.approx((0.45, 0.05, 0.5))


@pytest.mark.parametrize(
    ("tier", "params", "estimate", "worst"),
    [("flex", {}, 0.5, 1), ("priority", {}, 2, 2), (None, {"speed": "fast"}, 6, 6)],
)
def test_the_estimate_is_at_the_tier_asked_and_the_worst_case_no_less_than_standard(
    tier, params, estimate, worst
):
    where = endpoint(
        price=Price(input=100, output=900, tiers={"priority": 2, "fast": 6}), tier=tier
    )
    assert cost_of(USAGE, with_tier_in(params, where), batched=False) == estimate
    assert most_cost_of(USAGE, with_tier_in(params, where), batched=False) == worst


def test_flex_is_given_fifteen_minutes_unless_the_sweep_says_otherwise():
    assert (endpoint(tier="flex").seconds_for(100), endpoint().seconds_for(100)) == (900, 600)
    assert endpoint(tier="flex", timeout=5).seconds_for(100) == 5
