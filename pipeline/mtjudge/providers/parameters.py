"""Which parameters a request carries, and how they change where a provider refuses them."""

from collections.abc import Mapping

from pydantic import JsonValue

from mtjudge.config.value_types import OUTPUT_CAPS, Params, numbers_in, plain_name

Adaptations = dict[str, str | int | None]
"""What became of a parameter: None if it was dropped, its new name, or its new value."""
NO_MARKS = "prompt_cache"
"""The adaptation for a server that refuses cache marks."""
NO_SYSTEM_ROLE = "system_role"
"""The adaptation that puts the system prompt into the first user message."""
STATED = False
"""Its value where the sweep asks for it. That lasts only for as long as the sweep does so."""
SCHEMA, LOGPROBS = "response_format", "logprobs"
RAISED_CAP = "output_cap"
"""The adaptation that `--max-tokens` makes, under whichever name the cap goes by."""
# These are spelled as `plain_name` gives them. The last three belong to single servers.
_ANY_CAP = {"maxtokens", "maxcompletiontokens", "maxoutputtokens"}
_ANY_CAP |= {"maxnewtokens", "npredict", "numpredict"}


def layered(*layers: Params) -> Params:
    """Merge layers: later ones win, null drops a parameter, and the cap's names count as one."""
    params: Params = {}
    for layer in layers:
        if not layer.keys().isdisjoint(OUTPUT_CAPS):
            params = {name: value for name, value in params.items() if name not in OUTPUT_CAPS}
        params |= layer
    return {name: value for name, value in params.items() if value is not None}


def renamed(params: Params, names: Mapping[str, str]) -> Params:
    return {names.get(name, name): value for name, value in params.items()}


def adapted(params: Params, adaptations: Adaptations) -> Params:
    if not adaptations:
        return params
    params = dict(params)
    for name, new_name in adaptations.items():
        if name in params:
            value = params.pop(name)
            if isinstance(new_name, str):
                params[new_name] = value
    if LOGPROBS in adaptations:
        params.pop("top_logprobs", None)
    if RAISED_CAP in adaptations:
        params = _with_every_cap(params, cap := adaptations[RAISED_CAP])
        if params.keys().isdisjoint(OUTPUT_CAPS):
            params["max_tokens"] = cap
    return params


def stated_adaptations(system_role: bool) -> Adaptations:
    return {} if system_role else {NO_SYSTEM_ROLE: STATED}


def describe(name: str, change: str | int | None) -> str:
    """Say what a server refuses, and what is done about it."""
    if name == NO_SYSTEM_ROLE:
        return "a system message, so the system prompt now opens the first user message"
    if name == SCHEMA:
        return "a schema, so now only the prompt asks for JSON"
    if name == LOGPROBS:
        return "log-probabilities, so each verdict is now read by its one token"
    what = f"is now sent as '{change}'" if change else "is now left out"
    return f"our default '{name}', which {what}"


def _with_every_cap(params: Params, cap: JsonValue) -> Params:
    def changed(name: str, value: JsonValue) -> JsonValue:
        if plain_name(name) == "generationconfig" and isinstance(value, dict):
            return _with_every_cap(value, cap)
        return cap if plain_name(name) in _ANY_CAP else value

    return {name: changed(name, value) for name, value in params.items()}


def largest_cap(settings: Params) -> int:
    """Return the largest cap, since the server may heed any. No cap, or one of -1, gives 0."""
    # OpenRouter's `reasoning.max_tokens` limits only a part of the output.
    numbers = numbers_in(settings | {"reasoning": None})
    caps = [int(number) for name, number in numbers if plain_name(name) in _ANY_CAP]
    return max(caps) if caps and min(caps) >= 0 else 0
