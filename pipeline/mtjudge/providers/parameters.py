"""Which parameters a request carries, and how they give way where a provider refuses them."""

from pydantic import JsonValue

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import OUTPUT_CAPS, Params, numbers_in, plain_name
from mtjudge.providers.caching import NO_MARKS
from mtjudge.providers.values import Failure

Adaptations = dict[str, str | int | None]
"""What became of a parameter: None if it was dropped, its new name, or its new value."""


RAISED_CAP = "output_cap"
"""The adaptation that `--max-tokens` makes, under whichever name the cap goes by."""
# As `plain_name` spells them. The last ones are single servers' own, and prevail there.
_ANY_CAP = {"maxtokens", "maxcompletiontokens", "maxoutputtokens"}
_ANY_CAP |= {"maxnewtokens", "npredict", "numpredict"}


def layered(*layers: Params) -> Params:
    """Later layers win, and null leaves a parameter out. The cap's spellings are one parameter."""
    params: Params = {}
    for layer in layers:
        if not layer.keys().isdisjoint(OUTPUT_CAPS):
            params = {name: value for name, value in params.items() if name not in OUTPUT_CAPS}
        params |= layer
    return {name: value for name, value in params.items() if value is not None}


def adapted(params: Params, adaptations: Adaptations) -> Params:
    if not adaptations:
        return params
    params = dict(params)
    for name, new_name in adaptations.items():
        if name in params:
            value = params.pop(name)
            if isinstance(new_name, str):
                params[new_name] = value
    if RAISED_CAP in adaptations:
        cap = adaptations[RAISED_CAP]
        params = _with_every_cap(params, cap)
        if params.keys().isdisjoint(OUTPUT_CAPS):
            params["max_tokens"] = cap
    return params


def _with_every_cap(params: Params, cap: JsonValue) -> Params:
    def changed(name: str, value: JsonValue) -> JsonValue:
        if plain_name(name) == "generationconfig" and isinstance(value, dict):
            return _with_every_cap(value, cap)
        return cap if plain_name(name) in _ANY_CAP else value

    return {name: changed(name, value) for name, value in params.items()}


def largest_cap(settings: Params) -> int:
    """Which of several caps a server heeds is not known. 0 where there is none, or one is -1."""
    # OpenRouter's `reasoning.max_tokens` limits only a part of the output.
    numbers = numbers_in(settings | {"reasoning": None})
    caps = [int(number) for name, number in numbers if plain_name(name) in _ANY_CAP]
    return max(caps) if caps and min(caps) >= 0 else 0


def give_way(
    endpoint: Endpoint, failure: Failure, defaults: Params, chosen: Params, so_far: Adaptations
) -> Adaptations | None:
    """What to try after a refusal; None if the parameter is the user's, or nothing is left."""
    refused = failure.parameter
    if refused == "temperature" and refused not in chosen and refused not in so_far:
        return so_far | {refused: None}
    if refused and "cache" in refused and refused not in chosen and NO_MARKS not in so_far:
        return so_far | {NO_MARKS: None}
    cap_is_ours = refused in OUTPUT_CAPS and not any(name in chosen for name in OUTPUT_CAPS)
    already_dropped = "max_tokens" in so_far and so_far["max_tokens"] is None
    if not cap_is_ours or already_dropped or endpoint.api == "anthropic":
        return None
    if failure.cause == "too_long":
        # Our room for reasoning does not fit this server, whose small context is cap enough.
        if "max_tokens" not in defaults or endpoint.price_list:
            return None
    elif endpoint.api == "openai" and refused == "max_tokens" and refused not in so_far:
        return so_far | {"max_tokens": "max_completion_tokens"}
    return so_far | {"max_tokens": None}
