"""What a reply cost: the provider's figure, else the user's prices, else genai-prices."""

from datetime import datetime

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Price
from mtjudge.providers.values import Reply, Usage


def priced(reply: Reply, endpoint: Endpoint, at: datetime) -> Reply:
    if reply.cost_usd is not None:
        return reply._replace(price_source="provider")
    if reply.usage.input_tokens is None or reply.usage.output_tokens is None:
        return reply
    if endpoint.price:
        return reply._replace(cost_usd=at_price(reply.usage, endpoint.price), price_source="sweep")
    # The served name first: an Azure deployment or an alias can be called anything.
    for model in (reply.served_model, endpoint.model):
        if model and (cost := _at_list_price(reply, model, endpoint, at)) is not None:
            return reply._replace(cost_usd=cost, price_source="genai-prices")
    return reply


def at_price(usage: Usage, price: Price) -> float:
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
    import genai_prices  # Takes a second, and most commands never need it.

    usage = reply.usage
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
            price_context={"service_tier": reply.service_tier} if reply.service_tier else None,
        )
    except (LookupError, ValueError):  # An unlisted model, or counts that do not add up.
        return None
    # Some models are listed with no price for tokens, which must not read as free.
    return float(found.total_price) if getattr(found.model_price, "input_mtok", None) else None
