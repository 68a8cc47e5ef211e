"""What a reply cost: the provider's figure, else the user's prices, else genai-prices."""

from datetime import UTC, datetime
from functools import partial

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Price
from mtjudge.providers.tiers import STANDARD, asked_tier, served_tier, usual_multiple
from mtjudge.providers.values import Reply, Usage

BATCH_SHARE_OF_PRICE = 0.5


def priced(reply: Reply, endpoint: Endpoint, at: datetime) -> Reply:
    """Add the cost, the tier that it goes by, and what the cache and the tier each took off."""
    reply = reply._replace(service_tier=(tier := served_tier(reply, endpoint)))
    if falls_back_to_standard(tier, endpoint):
        as_standard = priced(reply._replace(service_tier=STANDARD), endpoint, at)
        return as_standard._replace(service_tier=tier)
    # A gateway that lacks a model's price reports 0, so that yields to a price of ours.
    if reply.cost_usd or (cost := _cost(reply, endpoint, at)) is None:
        return reply if reply.cost_usd is None else reply._replace(price_source="provider")
    usage, plain, uncached = reply.usage, reply, cost
    if usage.cached_tokens or usage.cache_write_tokens:
        plain = reply._replace(usage=Usage(usage.input_tokens, usage.output_tokens))
        uncached = _cost(plain, endpoint, at) or cost
        reply = reply._replace(cache_saving_usd=uncached - cost)
    if reply.service_tier != STANDARD:
        standard = _cost(plain._replace(service_tier=STANDARD), endpoint, at) or uncached
        reply = reply._replace(tier_saving_usd=standard - uncached)
    return reply._replace(cost_usd=cost, price_source="sweep" if endpoint.price else "genai-prices")


def cost_of(usage: Usage, endpoint: Endpoint, batched: bool) -> float | None:
    """Return the cost of a call that is yet to be made, or None where no price is known."""
    return _cost_at(STANDARD if batched else asked_tier(endpoint), usage, endpoint, batched)


def most_cost_of(usage: Usage, endpoint: Endpoint, batched: bool) -> float:
    """Whatever tier a call asks for, it may be served at the standard one."""
    tiers = {STANDARD} if batched else {STANDARD, asked_tier(endpoint)}
    return max(_cost_at(tier, usage, endpoint, batched) or 0 for tier in tiers)


def lacks_rate(tier: str, endpoint: Endpoint) -> bool:
    """Say whether the model has a standard price, but none at this tier."""
    if tier == STANDARD:  # This spares most commands the loading of the list.
        return False
    own, standard = (_cost_at(each, Usage(1, 1), endpoint, False) for each in (tier, STANDARD))
    return own is None and standard is not None


def falls_back_to_standard(tier: str, endpoint: Endpoint) -> bool:
    """An account may be served at a tier of its own, which must not void the prices we have."""
    return tier != asked_tier(endpoint) and lacks_rate(tier, endpoint)


def _cost_at(tier: str, usage: Usage, endpoint: Endpoint, batched: bool) -> float | None:
    if endpoint.is_own:  # Nothing can be set aside until it has reported a cost.
        return 0
    reply = Reply("", usage=usage, service_tier=tier, batched=batched)
    return _cost(reply, endpoint, datetime.now(UTC))


def _cost(reply: Reply, endpoint: Endpoint, at: datetime) -> float | None:
    usage, tier = reply.usage, reply.service_tier or STANDARD
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    # The list has a batch rate for only some models, so that is never asked of it.
    multiple = BATCH_SHARE_OF_PRICE if reply.batched else usual_multiple(tier, endpoint)
    if price := endpoint.price:
        stated = (own for name, own in price.tiers.items() if name == tier)
        return _times(next(stated, multiple), _at_price(usage, price))
    # The served name goes first, since an Azure deployment or an alias can be called anything.
    # On Bedrock it lacks the prefix, such as `global.`, that the price depends on.
    names = reply.served_model, endpoint.model
    for model in filter(None, names[::-1] if endpoint.built_in == "bedrock" else names):
        listed = partial(_at_list_price, usage, model, endpoint, at)
        if (standard := listed(None)) is not None:
            # For a tier that it has no rate for, the list gives the standard price.
            rates = (listed(context) for context in _contexts(tier))
            return next((rate for rate in rates if rate != standard), _times(multiple, standard))
    return None


def _times(multiple: float | None, standard: float) -> float | None:
    if multiple is None:
        return None if standard else 0
    return multiple * standard


def _contexts(tier: str) -> list[dict[str, str]]:
    """Return the ways that the list may name a tier. OpenAI reports `fast` as `priority`."""
    if tier == STANDARD:
        return []
    return [
        {"service_tier": tier, "speed": tier},
        *[{"service_tier": "fast"}] * (tier == "priority"),
    ]


def _at_price(usage: Usage, price: Price) -> float:
    plain = max(0, (usage.input_tokens or 0) - usage.cached_tokens - usage.cache_write_tokens)
    parts = (
        (plain, price.input),
        (usage.cached_tokens, price.cached_input),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens or 0, price.output),
    )
    return sum(tokens * (price.input if rate is None else rate) for tokens, rate in parts) / 1e6


def _at_list_price(
    usage: Usage, model: str, endpoint: Endpoint, at: datetime, context: dict[str, str] | None
) -> float | None:
    if not endpoint.price_list:
        return None
    import genai_prices  # It takes a second, and most commands never need it.

    try:
        found = genai_prices.calc_price(
            genai_prices.Usage(
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cache_read_tokens=usage.cached_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                cache_write_1h_tokens=usage.cache_write_1h_tokens,
            ),
            model,
            provider_id=endpoint.price_list,
            genai_request_timestamp=at,
            price_context=context,
        )
    except (LookupError, ValueError):  # The model is not listed, or its counts do not add up.
        return None
    # Some models are listed with no price for tokens, which must not read as free.
    return float(found.total_price) if getattr(found.model_price, "input_mtok", None) else None
