"""What each Ray actor runs: it sends what it is given at once, and gives back the outcomes.

It keeps no backlog and makes no retry. So quotas have one owner, the driver, and an actor that
outlives its driver has nothing left to spend money on.
"""

import asyncio
import pickle
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import NamedTuple

import aiohttp

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.engine.workers import http
from mtjudge.providers import wire_for
from mtjudge.providers.values import Breakpoints, Failure, Messages
from mtjudge.providers.wire import Wire
from mtjudge.timing import Timing


class Attempt(NamedTuple):
    id: int
    caller: int
    messages: Messages
    params: Params
    breakpoints: Breakpoints | None


class Worker:
    """Calls come and go as plain pickles, since Ray's serializer takes several times as long."""

    def __init__(self) -> None:
        self._wires: dict[int, Wire] = {}
        self._timing = Timing()
        self._session: aiohttp.ClientSession | None = None
        self._settings = ExitStack()
        self._in_flight: dict[int, asyncio.Task[None]] = {}
        self._outcomes: list[tuple[int, http.Response]] = []
        self._any_done = asyncio.Event()
        self._urgent = asyncio.Event()

    async def open(self, endpoints: Mapping[int, Endpoint], timing: Timing) -> None:
        self._wires = {id_: wire_for(endpoint) for id_, endpoint in endpoints.items()}
        self._timing, self._session = timing, http.open_session()
        self._settings.enter_context(http.suited_to_many_calls())

    async def submit(self, packed: bytes) -> None:
        for attempt in pickle.loads(packed):
            self._in_flight[attempt.id] = asyncio.create_task(self._send(attempt))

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

    async def _send(self, attempt: Attempt) -> None:
        assert self._session
        wire = self._wires[attempt.caller]
        try:
            response = await http.attempt(self._session, wire, *attempt[2:])
        except Exception as error:  # A bug of ours must cost one call, not hang the run.
            failure = Failure("malformed", wire.endpoint.redact(repr(error)), should_retry=False)
            response = http.Response(failure, {})
        self._outcomes.append((attempt.id, response))
        del self._in_flight[attempt.id]
        self._any_done.set()
        # The sooner the driver hears of a refusal, the fewer calls it sends into the same.
        if not self._in_flight or isinstance(response.outcome, Failure):
            self._urgent.set()
