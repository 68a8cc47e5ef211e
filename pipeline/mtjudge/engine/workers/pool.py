"""The pool of workers, behind one `send`. Calls travel to and from the actors in groups."""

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
from mtjudge.engine.workers.actor import Attempt, Worker
from mtjudge.engine.workers.cluster import Cluster, is_loss_of_actor
from mtjudge.engine.workers.http import Response
from mtjudge.errors import Error, first_of
from mtjudge.providers.values import Breakpoints, Messages
from mtjudge.timing import Timing

MOST_FAILED_STARTS = 4


class _WorkerHandle:
    """The driver's end of one worker, which is a Ray actor or lives in this process."""

    def __init__(self, worker: Any, timing: Timing) -> None:
        self._worker, self._timing = worker, timing
        self.waiting: dict[int, asyncio.Future[Response | None]] = {}
        self._unsent: list[Attempt] = []
        self._has_attempts = asyncio.Event()

    def post(self, attempt: Attempt) -> asyncio.Future[Response | None]:
        self._unsent.append(attempt)
        self._has_attempts.set()
        future = self.waiting[attempt.id] = asyncio.get_running_loop().create_future()
        return future

    def resolve(self, id_: int, response: Response | None) -> None:
        if not (future := self.waiting.pop(id_)).cancelled():
            future.set_result(response)

    async def ask(self, method: str, *arguments: object) -> Any:
        bound = getattr(self._worker, method)
        return await (bound if isinstance(self._worker, Worker) else bound.remote)(*arguments)

    async def keep_submitting(self) -> None:
        while True:
            await self._has_attempts.wait()
            attempts, self._unsent = self._unsent, []
            self._has_attempts.clear()
            await asyncio.gather(
                self.ask("submit", pickle.dumps(attempts)),
                asyncio.sleep(self._timing.submit_interval),
            )

    async def keep_collecting(self) -> None:
        while True:
            outcomes = await asyncio.wait_for(self.ask("collect"), self._timing.actor_silence)
            for id_, response in pickle.loads(outcomes):
                self.resolve(id_, response)


class Pool:
    def __init__(
        self,
        endpoints: Mapping[int, Endpoint],
        workers: int,
        ray_address: str | None,
        notice: Callable[[str], None],
        timing: Timing,
    ) -> None:
        self._endpoints, self._size, self._notice = endpoints, workers, notice
        self._cluster, self._timing = Cluster(ray_address), timing
        self._handles: list[_WorkerHandle] = []
        self._ids = itertools.count()
        self._needed, self._ready = asyncio.Event(), asyncio.Event()

    async def ready(self) -> None:
        """Ray takes seconds to start, so it is left alone until a call needs it."""
        self._needed.set()
        await self._ready.wait()

    async def send(
        self, caller: int, messages: Messages, params: Params, breakpoints: Breakpoints | None
    ) -> Response | None:
        """Make one attempt. None means that it was lost with its worker."""
        if not self._handles:
            return None
        handle = min(self._handles, key=lambda handle: len(handle.waiting))
        return await handle.post(Attempt(next(self._ids), caller, messages, params, breakpoints))

    async def serve(self) -> None:
        """Run until cancelled."""
        await self._needed.wait()
        await (self._serve_actors() if self._size else self._serve_in_process())

    async def _serve_in_process(self) -> None:
        worker = Worker()
        try:
            await worker.open(self._endpoints, self._timing)
            await self._use(_WorkerHandle(worker, self._timing))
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
            # Ray blocks here for ever if its head has died, and the run must still end.
            await asyncio.wait([on_thread(self._cluster.stop)], timeout=self._timing.ray_stop)
            thread.shutdown(wait=False)

    async def _keep_an_actor(self, on_thread: Callable[..., asyncio.Future[Any]]) -> None:
        actor, failed_starts = None, 0
        while True:
            actor = await on_thread(self._cluster.new_actor, actor)
            handle, failed_starts = _WorkerHandle(actor, self._timing), failed_starts + 1
            try:
                opening = handle.ask("open", self._endpoints, self._timing)
                await asyncio.wait_for(opening, self._timing.actor_start)
                failed_starts = 0
                await self._use(handle)
            except Exception as error:
                cause = first_of(error)
                is_lost = isinstance(cause, TimeoutError) or is_loss_of_actor(cause)
                # While any other actor works, the run goes on without this one.
                if not self._handles and (not is_lost or failed_starts >= MOST_FAILED_STARTS):
                    raise
            if not failed_starts:
                lost = counted(len(handle.waiting), "call")
                self._notice(f"A worker was lost with {lost}. Replacing it.")
            for id_ in list(handle.waiting):
                handle.resolve(id_, None)
            await asyncio.sleep(min(failed_starts**2, 60))

    async def _use(self, handle: _WorkerHandle) -> None:
        self._handles.append(handle)
        self._ready.set()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(handle.keep_submitting())
                tasks.create_task(handle.keep_collecting())
        finally:
            self._handles.remove(handle)
            if not self._handles:
                self._ready.clear()
