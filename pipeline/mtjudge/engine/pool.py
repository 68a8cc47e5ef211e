"""The pool of workers, behind one `send`. Calls travel to and from the actors in batches."""

import asyncio
import itertools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.engine.cluster import Cluster
from mtjudge.engine.worker import Order, Worker
from mtjudge.errors import Error
from mtjudge.providers.values import Failure, Messages, Reply

# The least time between two batches to one actor.
BATCH_SECONDS = 0.01


class _Link:
    """The driver's end of one worker, which is a Ray actor or lives in this process."""

    def __init__(self, worker: Any) -> None:
        self.worker = worker
        self.waiting: dict[int, asyncio.Future[Reply | Failure]] = {}
        self._outbox: list[Order] = []
        self._has_orders = asyncio.Event()

    def post(self, order: Order) -> asyncio.Future[Reply | Failure]:
        self._outbox.append(order)
        self._has_orders.set()
        future = self.waiting[order.ticket] = asyncio.get_running_loop().create_future()
        return future

    async def ask(self, method: str, *arguments: object) -> Any:
        bound = getattr(self.worker, method)
        return await (bound if isinstance(self.worker, Worker) else bound.remote)(*arguments)

    async def keep_submitting(self) -> None:
        while True:
            await self._has_orders.wait()
            orders, self._outbox = self._outbox, []
            self._has_orders.clear()
            await asyncio.gather(self.ask("submit", orders), asyncio.sleep(BATCH_SECONDS))

    async def keep_collecting(self) -> None:
        while True:
            for ticket, outcome in await self.ask("collect"):
                if not (future := self.waiting.pop(ticket)).cancelled():
                    future.set_result(outcome)


class Pool:
    def __init__(self, endpoints: Mapping[int, Endpoint], workers: int) -> None:
        self._endpoints, self._size = endpoints, workers
        self._links: list[_Link] = []
        self._tickets = itertools.count()
        self._needed, self._ready = asyncio.Event(), asyncio.Event()

    async def ready(self) -> None:
        """Ray takes seconds to start, so it is left alone until a call needs it."""
        self._needed.set()
        await self._ready.wait()

    def send(
        self, caller: int, messages: Messages, params: Params
    ) -> asyncio.Future[Reply | Failure]:
        link = min(self._links, key=lambda link: len(link.waiting))
        return link.post(Order(next(self._tickets), caller, messages, params))

    async def serve(self) -> None:
        """Run until cancelled."""
        await self._needed.wait()
        if self._size == 0:
            worker = Worker()
            try:
                await self._serve([worker])
            finally:
                await worker.close()
        cluster, actors, loop = Cluster(), [], asyncio.get_running_loop()
        with ThreadPoolExecutor(1, "mtjudge-ray") as thread:
            try:
                await loop.run_in_executor(thread, cluster.start, self._size)
                actors = [cluster.new_actor() for _ in range(self._size)]
                await self._serve(actors)
            except Exception as error:
                cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
                raise Error(
                    f"Ray failed: {cause}\nWhat was received is stored. Run again, "
                    "or add --workers 0 to do without Ray."
                ) from error
            finally:
                await asyncio.shield(loop.run_in_executor(thread, cluster.stop, actors))

    async def _serve(self, workers: list[Any]) -> None:
        self._links = [_Link(worker) for worker in workers]
        await asyncio.gather(*(link.ask("open", self._endpoints) for link in self._links))
        self._ready.set()
        async with asyncio.TaskGroup() as tasks:
            for link in self._links:
                tasks.create_task(link.keep_submitting())
                tasks.create_task(link.keep_collecting())
