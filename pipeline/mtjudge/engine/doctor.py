"""Makes the calls of `doctor`, as a run would, but with no retry and nothing stored."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, closing
from dataclasses import dataclass, field, replace

import aiohttp

from mtjudge.config.clouds import Login
from mtjudge.config.value_types import Params
from mtjudge.engine.budget import Budget, Reservations, WorstCase
from mtjudge.engine.functions import load
from mtjudge.engine.live.own import call_function, in_session
from mtjudge.engine.logins import SignedIn, vendors_environment, with_remedy
from mtjudge.engine.user_modules import UserModules
from mtjudge.engine.workers import http
from mtjudge.planning.checked_sweep import CheckedSweep
from mtjudge.planning.doctor import Checkup
from mtjudge.planning.endpoints import limits_of
from mtjudge.planning.own_systems import function_of
from mtjudge.providers.own import excerpt
from mtjudge.providers.parameters import NO_MARKS, Adaptations, adapted, stated_adaptations
from mtjudge.providers.refusals import was_sent
from mtjudge.providers.system_role import folded
from mtjudge.providers.values import Failure, Messages
from mtjudge.store.earlier_runs import LargestBills
from mtjudge.timing import TIMING

_AT_ONCE_FOR_A_PROVIDER = 4


@dataclass
class Examined:
    response: http.Response | None = None
    """This is the last attempt's. There is none if it was unreachable, or beyond the budget."""
    adaptations: Adaptations = field(default_factory=dict)
    no_login: str | None = None
    """Why its cloud gave no credential."""


def worst_case(checkup: Checkup) -> WorstCase:
    wire, params = checkup.caller.wire, checkup.request.params
    return WorstCase(wire, params, float("inf"), LargestBills(), lambda _: None)


async def examine(sweep: CheckedSweep, checkups: Sequence[Checkup]) -> list[Examined]:
    environment = vendors_environment(sweep.origin.folder)
    async with AsyncExitStack() as stack:
        logins = {}
        for login in {each.caller.endpoint.login for each in checkups}:
            if login:
                logins[login] = SignedIn(login, environment, TIMING.get())
                stack.push_async_callback(logins[login].close)
        session = await stack.enter_async_context(http.open_session())
        doctor = _Doctor(sweep, session, logins, stack.enter_context(ExitStack()))
        return await asyncio.gather(*map(doctor.examine, checkups))


class _Doctor:
    def __init__(
        self,
        sweep: CheckedSweep,
        session: aiohttp.ClientSession,
        logins: Mapping[Login, SignedIn],
        functions: ExitStack,
    ) -> None:
        self._origin, self._session, self._logins = sweep.origin, session, logins
        self._functions, self._importing = functions, asyncio.Lock()
        self._modules = functions.enter_context(closing(UserModules()))
        self._budget = Budget(sweep.spec.budget_usd)
        self._turns = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE_FOR_A_PROVIDER))
        for provider, limit in limits_of(sweep.spec).items():
            if limit.concurrency:
                self._turns[provider] = asyncio.Semaphore(limit.concurrency)

    async def examine(self, checkup: Checkup) -> Examined:
        caller = checkup.caller
        found = Examined(adaptations=stated_adaptations(caller.spec.system_role))
        if checkup.unreachable:
            return found
        async with self._turns[caller.endpoint.provider]:
            if login := caller.endpoint.login:
                if isinstance(credential := await self._logins[login].credential(), Failure):
                    return Examined(no_login=with_remedy(credential, login))
                signed = replace(caller, endpoint=caller.endpoint.with_credential(credential))
                checkup = replace(checkup, caller=signed)
            while True:
                found.response = await self._within_budget(checkup, found.adaptations)
                refusal = found.response and found.response.outcome
                if not isinstance(refusal, Failure):
                    break
                own = caller.version.definition
                next_try = caller.wire.adapt_to(
                    refusal, own.defaults, caller.chosen_params, found.adaptations
                )
                if not next_try or not was_sent(refusal.parameter, *checkup.request):
                    break
                found.adaptations = next_try
        return found

    async def _within_budget(self, checkup: Checkup, changes: Adaptations) -> http.Response | None:
        messages, _ = folded(checkup.request.messages, None, changes)
        params = adapted(checkup.request.params, changes)
        reservations = Reservations(self._budget, worst_case(checkup))
        if (worst := await reservations.reserve(messages, params)) is None:
            return None
        response = await self._attempt(checkup, messages, params, NO_MARKS in changes)
        reservations.charge(response.outcome, response.seconds, messages, params, worst)
        return response

    async def _attempt(
        self, checkup: Checkup, messages: Messages, params: Params, no_marks: bool
    ) -> http.Response:
        caller, endpoint = checkup.caller, checkup.caller.endpoint
        if function_of(caller.spec):
            async with self._importing:
                code, raised = await load(caller, self._origin, self._modules, self._functions)
            if raised:
                why = f"its function cannot be imported: {excerpt(endpoint, str(raised))}"
                return http.Response(Failure("exception", why), None)
            if endpoint.is_in_process:
                return await call_function(endpoint, code, messages)
        if endpoint.is_own:
            params = in_session(caller.name, params)
        marks = None if no_marks else ()
        return await http.attempt(self._session, caller.wire, messages, params, marks)
