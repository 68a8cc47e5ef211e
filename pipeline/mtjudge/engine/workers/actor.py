"""What each Ray actor runs: it sends what it is given at once, and reads the replies.

It keeps no backlog and makes no retry. So quotas have one owner, the driver, and an actor that
outlives its driver has nothing left to spend money on.
"""

import asyncio
import pickle
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import NamedTuple

import aiohttp

from mtjudge.config.clouds import Credential
from mtjudge.config.endpoints import Endpoint
from mtjudge.config.value_types import Params
from mtjudge.engine.workers import http
from mtjudge.judging import Methods, read_reply
from mtjudge.judging.method import Shown
from mtjudge.judging.reading import Reading
from mtjudge.providers import wire_for
from mtjudge.providers.values import Breakpoints, Failure, Messages, Reply
from mtjudge.providers.wire import Wire
from mtjudge.timing import Timing


class Attempt(NamedTuple):
    caller: int
    messages: Messages
    params: Params
    breakpoints: Breakpoints | None
    shown: Shown
    credential: Credential | None = None
    question_key: int = 0


Attempted = tuple[http.Response, Reading | None]
"""A response, and what its reply says if there is one."""
Callers = Mapping[int, tuple[Endpoint, Methods | None]]


class Worker:
    """Calls come and go as plain pickles, since Ray's serializer takes several times as long."""

    def __init__(self) -> None:
        self._wires: dict[int, Wire] = {}
        self._callers: Callers = {}
        self._timing = Timing()
        self._session: aiohttp.ClientSession | None = None
        self._settings = ExitStack()
        self._in_flight: dict[int, asyncio.Task[None]] = {}
        self._outcomes: list[tuple[int, Attempted]] = []
        self._any_done = asyncio.Event()
        self._urgent = asyncio.Event()

    async def open(self, callers: Callers, timing: Timing) -> None:
        self._wires = {id_: wire_for(endpoint) for id_, (endpoint, _) in callers.items()}
        self._callers, self._timing, self._session = callers, timing, http.open_session()
        self._settings.enter_context(http.suited_to_many_calls())

    async def submit(self, packed: bytes) -> None:
        for id_, attempt in pickle.loads(packed):
            self._in_flight[id_] = asyncio.create_task(self._send(id_, attempt))

    async def collect(self) -> bytes:
        """Return the outcomes so far. It always returns soon, which shows that it is alive."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._any_done.wait(), self._timing.actor_heartbeat)
            await asyncio.wait_for(self._urgent.wait(), self._timing.collect_interval)
        outcomes, self._outcomes = self._outcomes, []
        self._any_done.clear()
        self._urgent.clear()
        return pickle.dumps(outcomes)

    async def close(self) -> None:
        self._settings.close()
        for task in self._in_flight.values():
            task.cancel()
        if self._session:
            await self._session.close()

    async def _send(self, id_: int, attempt: Attempt) -> None:
        assert self._session
        wire = self._wires[attempt.caller]
        if attempt.credential:
            wire = wire_for(wire.endpoint.with_credential(attempt.credential))
        try:
            response = await http.attempt(self._session, wire, *attempt[1:4])
        except Exception as error:  # A bug of ours must cost one call, not hang the run.
            failure = Failure("malformed", wire.endpoint.redact(repr(error)), should_retry=False)
            response = http.Response(failure, None)
        self._outcomes.append((id_, (response, self._read(attempt, response.outcome))))
        del self._in_flight[id_]
        self._any_done.set()
        # The sooner the driver hears of a refusal, the fewer calls it sends into the same.
        if not self._in_flight or isinstance(response.outcome, Failure):
            self._urgent.set()

    def _read(self, attempt: Attempt, outcome: Reply | Failure) -> Reading | None:
        # After a bug here the driver stores the reply, and only then meets the same bug itself.
        with suppress(Exception):
            if isinstance(outcome, Reply):
                _, methods = self._callers[attempt.caller]
                return read_reply(methods, outcome, attempt.messages, attempt.shown)
        return None
