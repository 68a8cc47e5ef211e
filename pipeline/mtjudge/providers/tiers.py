"""Service tiers: who has them, which one a call asks for, and which one a reply is priced at."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import PricedTier
from mtjudge.config.value_types import Params, plain_name
from mtjudge.providers.values import Reply

STANDARD = "standard"
_NAMES_FOR_STANDARD = ("default", "auto", "on_demand", "standard_only", "unspecified", "batch")
_PRICED_TIERS = get_args(PricedTier)
_WITH_BOTH_TIERS = ("openai", "azure", "gemini", "vertex", "bedrock", "openrouter", "simulator")
_OFFERED = dict.fromkeys(_WITH_BOTH_TIERS, ("flex", "priority")) | {"groq": ("flex",)}


def asked_tier(endpoint: Endpoint) -> str:
    return endpoint.tier or endpoint.tier_in_params or STANDARD


def served_tier(reply: Reply, endpoint: Endpoint) -> str:
    """Where a reply does not say, take the dearer of the standard tier and the one asked for."""
    if reply.batched:
        return STANDARD
    asked = asked_tier(endpoint)
    return _named(reply.service_tier or (asked if asked in ("priority", "fast") else STANDARD))


def usual_multiple(tier: str, endpoint: Endpoint) -> float | None:
    """Return a tier's price as a multiple of the standard one, if all models agree on it."""
    if tier == "flex":  # At Groq it only lifts the rate limits.
        return 1 if endpoint.provider == "groq" else 0.5
    return 1 if tier == STANDARD else None


def with_tier_in(params: Params, endpoint: Endpoint) -> Endpoint:
    """A tier in `params` is part of the model, so a stated price is taken to be that tier's."""
    if (tier := _tier_in(params)) == STANDARD:
        return endpoint
    if price := endpoint.price:
        price = price.model_copy(update={"tiers": {tier: 1, **price.tiers}})
    return replace(endpoint, price=price, tier_in_params=tier)


def tier_problems(endpoint: Endpoint, params: Params, batch: bool) -> Iterator[str]:
    if not (tier := endpoint.tier):
        return
    if (provider := endpoint.built_in) and tier not in _OFFERED.get(provider, ()):
        yield f"'{provider}' has no {tier} tier. Remove 'tier'."
    elif batch:
        yield "a batch has no tier, and costs half as it is. Keep either 'tier' or 'batch'."
    elif any(plain_name(name) == "servicetier" for name in params):
        yield "'params' name a service tier too. Keep only one of the two."


def how_to_price(tier: str, endpoint: Endpoint) -> str:
    return (
        "Under 'prices', give its standard price and the tier's multiple of that:\n"
        f"  {endpoint.id}: {{input: PRICE, output: PRICE, tiers: {{{tier}: MULTIPLE}}}}"
    )


def _tier_in(params: Params) -> str:
    if params.get("speed") == "fast":
        return "fast"
    tier = _named(str(params.get("service_tier") or params.get("serviceTier") or STANDARD))
    return "priority" if tier == "fast" else tier  # That is how OpenAI's replies name it.


def _named(tier: str) -> str:
    if (tier := tier.lower()) in (STANDARD, *_NAMES_FOR_STANDARD):
        return STANDARD
    return tier if tier in _PRICED_TIERS else "other"
