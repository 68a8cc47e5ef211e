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
from mtjudge.engine.workers.process import suited_to_many_calls
from mtjudge.providers.values import Cuts, Failure, Messages

# A Ray message costs as much CPU as ten calls, so outcomes wait this long for company.
GATHER_SECONDS = 0.04
# It answers at least this often, so that the driver can tell a slow reply from a frozen actor.
HEARTBEAT_SECONDS = 10


class Order(NamedTuple):
    ticket: int
    caller: int
    messages: Messages
    params: Params
    cuts: Cuts | None


class Worker:
    """Batches come and go as plain pickles: Ray's own serializer takes several times as long."""

    def __init__(self) -> None:
        self._endpoints: Mapping[int, Endpoint] = {}
        self._session: aiohttp.ClientSession | None = None
        self._settings = ExitStack()
        self._in_flight: dict[int, asyncio.Task[None]] = {}
        self._outcomes: list[tuple[int, http.Response]] = []
        self._any_done = asyncio.Event()
        self._urgent = asyncio.Event()

    async def open(self, endpoints: Mapping[int, Endpoint]) -> None:
        self._endpoints, self._session = endpoints, http.open_session()
        self._settings.enter_context(suited_to_many_calls())

    async def submit(self, packed: bytes) -> None:
        for order in pickle.loads(packed):
            self._in_flight[order.ticket] = asyncio.create_task(self._send(order))

    async def collect(self) -> bytes:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._any_done.wait(), HEARTBEAT_SECONDS)
            await asyncio.wait_for(self._urgent.wait(), GATHER_SECONDS)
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

    async def _send(self, order: Order) -> None:
        assert self._session
        endpoint = self._endpoints[order.caller]
        try:
            response = await http.attempt(self._session, endpoint, *order[2:])
        except Exception as error:  # A bug of ours must cost one call, not hang the run.
            failure = Failure("malformed", endpoint.redact(repr(error)), should_retry=False)
            response = http.Response(failure, {})
        self._outcomes.append((order.ticket, response))
        del self._in_flight[order.ticket]
        self._any_done.set()
        # The sooner the driver hears of a refusal, the fewer calls it sends into the same.
        if not self._in_flight or isinstance(response.outcome, Failure):
            self._urgent.set()
