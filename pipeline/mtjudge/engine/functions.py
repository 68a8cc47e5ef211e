"""The users' functions that a run needs, imported before it stores or spends anything."""

import inspect
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial

from mtjudge.config.functions import locate
from mtjudge.config.locations import Isolated, Location
from mtjudge.config.sweep import Origin
from mtjudge.engine.user_code import Function, Raised, UserCode
from mtjudge.engine.user_modules import UserModules
from mtjudge.engine.user_process import UserProcess
from mtjudge.errors import InputError
from mtjudge.planning.bound_sweep import Caller
from mtjudge.planning.own_systems import function_of
from mtjudge.planning.plan import Plan
from mtjudge.providers.own import excerpt


@asynccontextmanager
async def imported(plan: Plan) -> AsyncIterator[dict[int, UserCode]]:
    """Yield the function of each model and check that has work left, by its version's id."""
    checked = plan.sweep.checked
    keys = {id(entry.spec): entry.keys for entry in checked.entries}
    functions = {}
    with closing(UserModules()) as modules, ExitStack() as stack:
        for id_, caller in plan.sweep.callers.items():
            if function_of(caller.spec) and plan.history.graph.left(id_):
                functions[id_], raised = await load(caller, checked.origin, modules, stack)
                if raised:
                    cause = excerpt(caller.endpoint, str(raised)).rstrip(".")
                    raise InputError(
                        f"{checked.origin.at(*keys[id(caller.spec)])}: the function of "
                        f"'{caller.name}' cannot be imported: {cause}"
                        f"{'' if cause.endswith('?') else '.'} Nothing was spent."
                    )
        yield functions


async def load(
    caller: Caller, origin: Origin, modules: UserModules, stack: ExitStack
) -> tuple[UserCode, Raised | None]:
    if not isinstance(written := function_of(caller.spec), Isolated):
        code = stack.enter_context(closing(UserCode()))
        return code, await code.load(partial(_find, caller, origin, modules))
    process = stack.enter_context(closing(UserProcess()))
    return process, await process.start(written, _as_planned(caller, origin))


def _find(caller: Caller, origin: Origin, modules: UserModules) -> Function:
    if not callable(function := function_of(caller.spec)):
        function = modules.function(_as_planned(caller, origin), origin.folder)
    # Otherwise every call would raise, and the model would be paid to read that.
    if caller.tool_function and not _takes_two(function):
        raise TypeError("it must take two arguments, as in 'def run(name, arguments)'")
    return function


def _takes_two(function: Function) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind("name", {})
    except TypeError:
        return False
    except ValueError:  # A function that is written in C may have no signature.
        pass
    return True


def _as_planned(caller: Caller, origin: Origin) -> Location:
    location = locate(function_of(caller.spec), origin)
    planned = caller.tool_function or caller.version.definition.source or ""
    if location.digest != planned.rpartition(":")[2]:
        raise InputError(f"{location.file.name} was edited as the run began. Run again.")
    return location
