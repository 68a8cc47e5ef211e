"""Where a sweep's model or judge is called."""

from collections.abc import Mapping

from mtjudge.config.endpoints import Endpoint, describe_endpoint, find_endpoint
from mtjudge.config.schema import CallerSpec, SweepSpec
from mtjudge.config.sweep import Origin
from mtjudge.errors import InputError


def reach(
    spec: SweepSpec, caller: CallerSpec, origin: Origin, environment: Mapping[str, str]
) -> tuple[Endpoint | None, str | None]:
    """Return its endpoint, or None for stored answers, and what keeps it from being called."""
    if not caller.model:
        return None, None
    try:
        return find_endpoint(spec, caller.model, caller.base_url, environment), None
    except InputError as problem:
        return describe_endpoint(spec, caller.model), str(problem)
