"""The pool of workers, behind one `send`. Calls travel to and from the actors in batches."""

import asyncio
import itertools
import pickle
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from mtjudge.config.endpoints import Endpoint
from mtjudge.config.schema import Params
from mtjudge.display import counted
from mtjudge.engine.workers.actor import Order, Worker
from mtjudge.engine.workers.cluster import Cluster, is_loss_of_actor
from mtjudge.engine.workers.http import Response
from mtjudge.errors import Error, first_of
from mtjudge.providers.values import Cuts, Messages

# The least time between two batches to one actor.
BATCH_SECONDS = 0.02
OPEN_SECONDS = 300
STOP_SECONDS = 20
SILENCE_SECONDS = 120
MOST_STILLBORN_ACTORS = 4


class _Link:
    """The driver's end of one worker, which is a Ray actor or lives in this process."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.waiting: dict[int, asyncio.Future[Response | None]] = {}
        self._outbox: list[Order] = []
        self._has_orders = asyncio.Event()

    def post(self, order: Order) -> asyncio.Future[Response | None]:
        self._outbox.append(order)
        self._has_orders.set()
        future = self.waiting[order.ticket] = asyncio.get_running_loop().create_future()
        return future

    def resolve(self, ticket: int, response: Response | None) -> None:
        if not (future := self.waiting.pop(ticket)).cancelled():
            future.set_result(response)

    async def ask(self, method: str, *arguments: object) -> Any:
        bound = getattr(self._worker, method)
        return await (bound if isinstance(self._worker, Worker) else bound.remote)(*arguments)

    async def keep_submitting(self) -> None:
        while True:
            await self._has_orders.wait()
            orders, self._outbox = self._outbox, []
            self._has_orders.clear()
            await asyncio.gather(
                self.ask("submit", pickle.dumps(orders)), asyncio.sleep(BATCH_SECONDS)
            )

    async def keep_collecting(self) -> None:
        while True:
            outcomes = await asyncio.wait_for(self.ask("collect"), SILENCE_SECONDS)
            for ticket, response in pickle.loads(outcomes):
                self.resolve(ticket, response)


class Pool:
    def __init__(
        self,
        endpoints: Mapping[int, Endpoint],
        workers: int,
        ray_address: str | None,
        notice: Callable[[str], None],
    ) -> None:
        self._endpoints, self._size, self._notice = endpoints, workers, notice
        self._cluster = Cluster(ray_address)
        self._links: list[_Link] = []
        self._tickets = itertools.count()
        self._needed, self._ready = asyncio.Event(), asyncio.Event()

    async def ready(self) -> None:
        """Ray takes seconds to start, so it is left alone until a call needs it."""
        self._needed.set()
        await self._ready.wait()

    async def send(
        self, caller: int, messages: Messages, params: Params, cuts: Cuts | None
    ) -> Response | None:
        """None where the call was lost with its worker."""
        if not self._links:
            return None
        link = min(self._links, key=lambda link: len(link.waiting))
        return await link.post(Order(next(self._tickets), caller, messages, params, cuts))

    async def serve(self) -> None:
        """Run until cancelled."""
        await self._needed.wait()
        await (self._serve_actors() if self._size else self._serve_in_process())

    async def _serve_in_process(self) -> None:
        worker = Worker()
        try:
            await worker.open(self._endpoints)
            await self._use(_Link(worker))
        finally:
            await worker.close()

    async def _serve_actors(self) -> None:
        thread = ThreadPoolExecutor(1, "mtjudge-ray")
        on_thread = partial(asyncio.get_running_loop().run_in_executor, thread)
        try:
            await on_thread(self._cluster.start, self._size)
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._size):
                    tasks.create_task(self._keep_an_actor(on_thread))
        except Exception as error:
            raise Error(
                f"Ray failed: {str(first_of(error)) or 'no actor started'}\nWhat was received is "
                "stored. Run again, or add --workers 0 to do without Ray."
            ) from error
        finally:
            # Not for ever: Ray blocks here if its head has died, and the run must still end.
            await asyncio.wait([on_thread(self._cluster.stop)], timeout=STOP_SECONDS)
            thread.shutdown(wait=False)

    async def _keep_an_actor(self, on_thread: Callable[..., asyncio.Future[Any]]) -> None:
        actor, stillborn = None, 0
        while True:
            actor = await on_thread(self._cluster.new_actor, actor)
            link, stillborn = _Link(actor), stillborn + 1
            try:
                await asyncio.wait_for(link.ask("open", self._endpoints), OPEN_SECONDS)
                stillborn = 0
                await self._use(link)
            except Exception as error:
                cause = first_of(error)
                is_lost = isinstance(cause, TimeoutError) or is_loss_of_actor(cause)
                # While any other actor works, the run goes on without this one.
                if not self._links and (not is_lost or stillborn >= MOST_STILLBORN_ACTORS):
                    raise
            if not stillborn:
                lost = counted(len(link.waiting), "call")
                self._notice(f"A worker was lost with {lost}. Replacing it.")
            for ticket in list(link.waiting):
                link.resolve(ticket, None)
            await asyncio.sleep(min(stillborn**2, 60))

    async def _use(self, link: _Link) -> None:
        self._links.append(link)
        self._ready.set()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(link.keep_submitting())
                tasks.create_task(link.keep_collecting())
        finally:
            self._links.remove(link)
            if not self._links:
                self._ready.clear()
