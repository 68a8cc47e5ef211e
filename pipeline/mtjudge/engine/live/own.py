"""Calls to a user's own function or web service. They wait and fail as a model's calls do."""

import time
from collections.abc import Sequence
from typing import cast
from uuid import UUID

from mtjudge.config.definitions import digest
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import Params
from mtjudge.engine.live.sender import LiveSender
from mtjudge.engine.user_code import BlockedError, Offered, Raised, UserCode
from mtjudge.engine.workers.actor import Attempt, Attempted
from mtjudge.engine.workers.http import Response
from mtjudge.planning.bound_sweep import Caller
from mtjudge.providers.function import read_returned
from mtjudge.providers.own import excerpt
from mtjudge.providers.values import Failure, Messages, Reply, in_openai_form

_BLOCKED = Failure("hung", "another call blocked the function's event loop", should_retry=True)


class FunctionSender(LiveSender):
    @staticmethod
    def serves(caller: Caller) -> bool:
        return caller.endpoint.api == "python"

    async def send(self, attempt: Attempt) -> Attempted | None:
        endpoint, function = self.state.caller.endpoint, self.context.functions[self.state.id]
        sweep = self.context.plan.sweep.checked
        folder, name = (
            sweep.bench.folder,
            sweep.bench.file_of(sweep.questions[attempt.question_key]),
        )
        files = [str(folder / name)] if folder and name else []
        return await call_function(endpoint, function, attempt.messages, files), None


class ServiceSender(LiveSender):
    @staticmethod
    def serves(caller: Caller) -> bool:
        return caller.endpoint.api == "http"

    async def send(self, attempt: Attempt) -> Attempted | None:
        params = in_session(self.state.caller.version.name_in_calls, attempt.params)
        return await super().send(attempt._replace(params=params))


async def call_function(
    endpoint: Endpoint, function: UserCode, messages: Messages, files: Sequence[str] = ()
) -> Response:
    started = time.monotonic()
    outcome = await _outcome(endpoint, function, messages, Offered("files", [*files]))
    return Response(outcome, None, time.monotonic() - started)


async def _outcome(
    endpoint: Endpoint, function: UserCode, messages: Messages, files: Offered
) -> Reply | Failure:
    seconds = endpoint.seconds_for(0)
    try:
        returned = await function.call(in_openai_form(messages), files, seconds=seconds)
    except TimeoutError:
        return Failure("hung", f"the function did not return within {seconds:g} s")
    except BlockedError:
        return _BLOCKED
    if isinstance(returned, Raised):
        return Failure("exception", excerpt(endpoint, str(returned)))
    return read_returned(endpoint, returned)


def in_session(name: str, params: Params) -> Params:
    """Add the name to the session, since two models may differ only in their URL's query."""
    values = cast(Params, params["values"])
    if "session" in values:
        values = values | {"session": str(UUID(digest([name, values["session"]]), version=4))}
    return params | {"values": values}
