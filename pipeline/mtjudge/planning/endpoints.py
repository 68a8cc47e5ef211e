"""Where a sweep's model or judge is called."""

from collections.abc import Mapping
from dataclasses import replace

from mtjudge.config.endpoints import (
    Endpoint,
    describe_endpoint,
    describe_service,
    find_endpoint,
    find_service,
    in_process,
)
from mtjudge.config.schema import CallerSpec, Limit, ModelSpec, ProviderSpec, SweepSpec
from mtjudge.errors import InputError
from mtjudge.providers import wire_for
from mtjudge.providers.responses import needs_responses
from mtjudge.providers.tiers import with_tier_in

FUNCTION_CALLS_AT_ONCE = 4


def limits_of(spec: SweepSpec) -> dict[str, Limit]:
    """Return the stated limits, and few calls at once for a function that has no such limit."""
    limits = dict(spec.limits)
    for key in (f"python/{model.label}" for model in spec.models if model.python):
        own = limits.get(key, Limit())
        if not own.concurrency and not limits.get("python", own).concurrency:
            limits[key] = own.model_copy(update={"concurrency": FUNCTION_CALLS_AT_ONCE})
    return limits


def function_calls_at_once(spec: SweepSpec, name: str) -> int:
    """Return how many calls a model's `run_tools` may have under way."""
    stated = (spec.limits.get(key, Limit()).concurrency for key in (f"python/{name}", "python"))
    return next(filter(None, stated), FUNCTION_CALLS_AT_ONCE)


def reach(
    spec: SweepSpec, caller: CallerSpec, environment: Mapping[str, str], questions_have_tools: bool
) -> tuple[Endpoint | None, str | None]:
    """Return its endpoint, or None for stored answers, and what keeps it from being called."""
    if caller.model:
        try:
            found = find_endpoint(spec, caller.model, caller.base_url, environment, caller.api)
            lack = None
        except InputError as problem:
            found, lack = describe_endpoint(spec, caller.model, caller.api), str(problem)
        has_tools = isinstance(caller, ModelSpec) and bool(caller.tools or questions_have_tools)
        stated = caller.api or spec.providers.get(found.provider, ProviderSpec()).api
        is_ours_to_choose = found.api == "openai" and not stated
        if is_ours_to_choose and needs_responses(found, caller.params, has_tools):
            found = replace(found, api="responses", api_is_inferred=True)
        if refused := next(wire_for(found).refused_params(caller.params), None):
            found, lack = replace(found, base_url=""), refused
        return with_tier_in(caller.params, replace(found, tier=caller.tier)), lack
    if isinstance(caller, ModelSpec) and caller.http:
        try:
            return find_service(caller, environment), None
        except InputError as problem:
            return describe_service(caller), str(problem)
    return in_process(caller, environment) if caller.ways else None, None
