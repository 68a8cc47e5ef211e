"""What a reply cost: the provider's figure, else the user's prices, else genai-prices."""

from datetime import UTC, datetime

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Price
from mtjudge.config.value_types import Params
from mtjudge.providers.values import Reply, Usage

BATCH_SHARE_OF_PRICE = 0.5


def priced(reply: Reply, endpoint: Endpoint, at: datetime) -> Reply:
    # A gateway that lacks a model's price reports 0, so that yields to a price of ours.
    if reply.cost_usd or (cost := _cost(reply, endpoint, at)) is None:
        return reply if reply.cost_usd is None else reply._replace(price_source="provider")
    usage, saving = reply.usage, None
    if usage.cached_tokens or usage.cache_write_tokens:
        plain = reply._replace(usage=Usage(usage.input_tokens, usage.output_tokens))
        saving = (_cost(plain, endpoint, at) or cost) - cost
    source = "sweep" if endpoint.price else "genai-prices"
    return reply._replace(cost_usd=cost, price_source=source, cache_saving_usd=saving)


def cost_of(usage: Usage, endpoint: Endpoint, params: Params, batched: bool) -> float | None:
    """Return the cost of a call that is yet to be made, or None where no price is known."""
    if endpoint.is_own:  # Nothing can be set aside until it has reported a cost.
        return 0
    tier = params.get("service_tier")
    reply = Reply("", usage=usage, service_tier=str(tier) if tier else None, batched=batched)
    return _cost(reply, endpoint, datetime.now(UTC))


def _cost(reply: Reply, endpoint: Endpoint, at: datetime) -> float | None:
    if reply.usage.input_tokens is None or reply.usage.output_tokens is None:
        return None
    share = BATCH_SHARE_OF_PRICE if reply.batched else 1
    if endpoint.price:
        return share * _at_price(reply.usage, endpoint.price)
    # The served name goes first, since an Azure deployment or an alias can be called anything.
    for model in (reply.served_model, endpoint.model):
        if model and (cost := _at_list_price(reply, model, endpoint, at)) is not None:
            return share * cost
    return None


def _at_price(usage: Usage, price: Price) -> float:
    plain = max(0, (usage.input_tokens or 0) - usage.cached_tokens - usage.cache_write_tokens)
    parts = (
        (plain, price.input),
        (usage.cached_tokens, price.cached_input),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens or 0, price.output),
    )
    return sum(tokens * (price.input if rate is None else rate) for tokens, rate in parts) / 1e6


def _at_list_price(reply: Reply, model: str, endpoint: Endpoint, at: datetime) -> float | None:
    if not endpoint.price_list:
        return None
    import genai_prices  # It takes a second, and most commands never need it.

    # The list has a batch rate for only some models, so that is never asked of it.
    usage, tier = reply.usage, None if reply.batched else reply.service_tier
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
            price_context={"service_tier": tier} if tier else None,
        )
    except (LookupError, ValueError):  # The model is not listed, or its counts do not add up.
        return None
    # Some models are listed with no price for tokens, which must not read as free.
    return float(found.total_price) if getattr(found.model_price, "input_mtok", None) else None
