"""The users' functions that a run needs, imported before it stores or spends anything."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial

from mtjudge.config.functions import locate
from mtjudge.config.sweep import Origin
from mtjudge.engine.user_code import Function, Importer, UserCode
from mtjudge.errors import InputError
from mtjudge.planning.bound_sweep import Caller
from mtjudge.planning.own_systems import function_of
from mtjudge.planning.plan import Plan
from mtjudge.providers.own import excerpt


@asynccontextmanager
async def imported(plan: Plan) -> AsyncIterator[dict[int, UserCode]]:
    """Yield the function of each model and check that has work left, by its version's id."""
    checked, importer = plan.sweep.checked, Importer()
    keys = {id(entry.spec): entry.keys for entry in checked.entries}
    functions = {}
    with ExitStack() as stack:
        for id_, caller in plan.sweep.callers.items():
            if function_of(caller.spec) and plan.history.graph.left(id_):
                code = functions[id_] = stack.enter_context(closing(UserCode()))
                if raised := await code.load(partial(_find, caller, checked.origin, importer)):
                    cause = excerpt(caller.endpoint, str(raised)).rstrip(".")
                    raise InputError(
                        f"{checked.origin.at(*keys[id(caller.spec)])}: the function of "
                        f"'{caller.name}' cannot be imported: {cause}"
                        f"{'' if cause.endswith('?') else '.'} Nothing was spent."
                    )
        yield functions


def _find(caller: Caller, origin: Origin, importer: Importer) -> Function:
    if callable(written := function_of(caller.spec)):
        return written
    location = locate(written, origin)
    if location.digest != caller.version.definition.source:
        raise RuntimeError(f"{location.file.name} was edited as the run began. Run again")
    return importer.function(location, origin.folder)
