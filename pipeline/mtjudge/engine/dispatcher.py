"""The heart of a run: take what is ready, pay only for what is not stored, settle the result."""

import asyncio
from collections.abc import Collection, Mapping

from mtjudge.engine.graph import Task, WorkGraph
from mtjudge.engine.job import Call, Job
from mtjudge.engine.lane import Lane, Outcome
from mtjudge.engine.ledger import Ledger
from mtjudge.engine.monitor import Monitor
from mtjudge.judging.reading import read_failure
from mtjudge.providers.parameters import Adaptations
from mtjudge.providers.values import Failure
from mtjudge.store.reader import StoredReply


class Dispatcher:
    def __init__(
        self,
        job: Job,
        graph: WorkGraph,
        lanes: Mapping[int, Lane],
        ledger: Ledger,
        monitor: Monitor,
        retry: Collection[str],
        retry_with: Adaptations,
    ) -> None:
        self._job, self._graph, self._lanes = job, graph, lanes
        self._ledger, self._monitor = ledger, monitor
        self._retry, self._retry_with = retry, retry_with
        # For each caller, its calls in flight by id, each with all the tasks that wait for it.
        self._flights: dict[int, dict[str, list[Call]]] = {caller: {} for caller in lanes}
        self._wake = {caller: asyncio.Event() for caller in lanes}
        self._judges = [id_ for id_, lane in lanes.items() if lane.caller.role == "judge"]
        self._answering = set(lanes) - set(self._judges)
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._tasks:
            for caller in self._lanes:
                self._tasks.create_task(self._feed(caller))

    async def _feed(self, caller: int) -> None:
        """Keep one lane full. Each has its own feeder, so a slow one holds up no other."""
        lane, flights, wake = self._lanes[caller], self._flights[caller], self._wake[caller]
        while True:
            wake.clear()
            if tasks := self._graph.take(caller, max(0, lane.concurrency - len(flights))):
                await self._dispatch(lane, tasks)
                await asyncio.sleep(0)
            elif flights or (caller in self._judges and self._answering):
                await wake.wait()
            else:
                break
        self._answering.discard(caller)
        self._wake_judges()
        if lane.stopped:
            await self._ledger.note_stop(caller, lane.stopped.cause, lane.stopped.message)

    async def _dispatch(self, lane: Lane, tasks: list[Task]) -> None:
        conversations = await self._ledger.conversations(tasks)
        billed = []
        for task in tasks:
            call = self._job.call_for(task, conversations)
            if (
                self._ledger.was_billed(call.id)
                and call.id not in self._flights[task.lineup.caller]
            ):
                billed.append(call)
            else:
                self._launch(lane, call, {})
        replies = await self._ledger.replies([call.id for call in billed])
        for call in billed:
            stored = replies.get(call.id)
            if stored and not self._is_to_be_asked_again(call, stored):
                self._settle(lane, call, stored)
            else:
                self._launch(lane, call, self._retry_with if stored else {})

    def _is_to_be_asked_again(self, call: Call, stored: StoredReply) -> bool:
        if not self._retry or stored.run_id == self._ledger.run_id:
            return False
        return self._job.read(call, stored.reply).status in self._retry

    def _launch(self, lane: Lane, call: Call, extra: Adaptations) -> None:
        flights = self._flights[call.task.lineup.caller]
        if call.id in flights:
            flights[call.id].append(call)
        elif not lane.stopped:
            flights[call.id] = [call]
            self._tasks.create_task(self._fly(lane, call, extra))

    async def _fly(self, lane: Lane, call: Call, extra: Adaptations) -> None:
        outcome = await lane.call(call, extra)
        caller = call.task.lineup.caller
        for waiting in self._flights[caller].pop(call.id):
            self._settle(lane, waiting, outcome)
        self._wake[caller].set()

    def _settle(self, lane: Lane, call: Call, outcome: Outcome) -> None:
        if outcome is None:
            return
        if isinstance(outcome, Failure):
            source, reading = None, read_failure(outcome)
        elif drift := lane.drift(outcome.reply.served_model):
            source, reading = outcome, read_failure(drift)
        else:
            source, reading = outcome, self._job.read(call, outcome.reply)
        self._ledger.note_result(call, reading, source)
        self._monitor.settled(call, reading)
        question, turn, lineup = call.task
        if reading.status == "ok" and not lineup.judge:
            self._graph.answered(question, turn, lineup.model)
            self._wake_judges()

    def _wake_judges(self) -> None:
        for judge in self._judges:
            self._wake[judge].set()
