"""Whether a model or judge can be paid for in the way that the sweep asks."""

from collections.abc import Iterator

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import CallerSpec, SweepSpec
from mtjudge.providers import output_cap
from mtjudge.providers.batches import has_batches
from mtjudge.providers.parameters import layered
from mtjudge.providers.prices import cost_of
from mtjudge.providers.values import Usage

_GIVE_A_CAP = "Give 'max_tokens' a number above 0, under each name that it has in params."


def spending_problems(
    spec: SweepSpec, caller: CallerSpec, endpoint: Endpoint
) -> Iterator[tuple[str, str]]:
    """Each with the key that it is about."""
    has_cap = output_cap(endpoint, layered({"max_tokens": 1}, caller.params))
    if endpoint.api == "anthropic" and not has_cap:
        yield "params", f"Anthropic's API requires 'max_tokens'. {_GIVE_A_CAP}"
    if caller.batch and not has_batches(endpoint):
        yield "batch", f"'batch' needs OpenAI's or Anthropic's API. Remove it from {caller.label}."
    if spec.budget_usd is None:
        return
    cost = cost_of(Usage(1, 1), endpoint, caller.params, batched=False)
    if cost is None:
        yield (
            "model",
            f"a budget needs the price of {caller.label}. Add it under 'prices', in dollars for a "
            f"million tokens:\n  {caller.model}: {{input: PRICE, output: PRICE}}",
        )
    elif cost and not has_cap:
        yield "params", f"a budget needs an output cap. {_GIVE_A_CAP}"
