"""The pool of workers, behind one `send`. Calls travel to and from the actors in groups."""

import asyncio
import itertools
import pickle
from collections.abc import Callable
from typing import Any

from mtjudge.display import counted
from mtjudge.engine.workers.actor import Attempt, Attempted, Callers, Worker
from mtjudge.engine.workers.cluster import Cluster, is_loss_of_actor
from mtjudge.errors import Error, first_of
from mtjudge.timing import Timing

MOST_FAILED_STARTS = 4


class _WorkerHandle:
    """The driver's end of one worker, which is a Ray actor or lives in this process."""

    def __init__(self, worker: Any, timing: Timing) -> None:
        self._worker, self._timing = worker, timing
        self.waiting: dict[int, asyncio.Future[Attempted | None]] = {}
        self._unsent: list[tuple[int, Attempt]] = []
        self._has_attempts = asyncio.Event()

    def post(self, id_: int, attempt: Attempt, future: asyncio.Future[Attempted | None]) -> None:
        self._unsent.append((id_, attempt))
        self._has_attempts.set()
        self.waiting[id_] = future

    def resolve(self, id_: int, attempted: Attempted | None) -> None:
        if not (future := self.waiting.pop(id_)).cancelled():
            future.set_result(attempted)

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
            for id_, attempted in pickle.loads(outcomes):
                self.resolve(id_, attempted)


class Pool:
    def __init__(
        self, callers: Callers, cluster: Cluster, notice: Callable[[str], None], timing: Timing
    ) -> None:
        self._callers, self._cluster, self._notice, self._timing = callers, cluster, notice, timing
        self._handles: list[_WorkerHandle] = []
        self._ids = itertools.count()
        self._needed, self._ready = asyncio.Event(), asyncio.Event()

    async def ready(self) -> None:
        """Wait for a worker. None is made until a call needs it."""
        self._needed.set()
        await self._ready.wait()

    def send(self, attempt: Attempt) -> asyncio.Future[Attempted | None]:
        """Make one attempt. None means that it was lost with its worker."""
        future: asyncio.Future[Attempted | None] = asyncio.Future()
        if self._handles:
            handle = min(self._handles, key=lambda handle: len(handle.waiting))
            handle.post(next(self._ids), attempt, future)
        else:
            future.set_result(None)
        return future

    async def serve(self) -> None:
        """Run until cancelled."""
        await self._needed.wait()
        await (self._serve_actors() if self._cluster.workers else self._serve_in_process())

    async def _serve_in_process(self) -> None:
        worker = Worker()
        try:
            await worker.open(self._callers, self._timing)
            await self._use(_WorkerHandle(worker, self._timing))
        finally:
            await worker.close()

    async def _serve_actors(self) -> None:
        try:
            await self._cluster.started()
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._cluster.workers):
                    tasks.create_task(self._keep_an_actor())
        except Exception as error:
            raise Error(
                f"Ray failed: {str(first_of(error)) or 'no actor started'}\nWhat was received is "
                "stored. Run again, or add --workers 0 to do without Ray."
            ) from error
        finally:
            self._cluster.stop()

    async def _keep_an_actor(self) -> None:
        actor, failed_starts = None, 0
        while True:
            actor = await self._cluster.new_actor(actor)
            handle, failed_starts = _WorkerHandle(actor, self._timing), failed_starts + 1
            try:
                opening = handle.ask("open", self._callers, self._timing)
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
