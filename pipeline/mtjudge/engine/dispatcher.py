"""The heart of a run: take what is ready, pay only for what is not stored, settle the result."""

import asyncio
from collections.abc import Collection, Mapping

from mtjudge.engine.batch.sender import Courier
from mtjudge.engine.budget import Purse
from mtjudge.engine.live.sender import Lane
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Ledger
from mtjudge.judging.reading import read_failure
from mtjudge.planning.bound_sweep import Call, Job
from mtjudge.planning.work_graph import Task, WorkGraph
from mtjudge.providers.parameters import Adaptations
from mtjudge.providers.values import Failure
from mtjudge.store.reader import StoredReply


class Dispatcher:
    def __init__(
        self,
        job: Job,
        graph: WorkGraph,
        lanes: Mapping[int, Lane],
        couriers: Mapping[int, Courier],
        purse: Purse,
        ledger: Ledger,
        monitor: Monitor,
        retry: Collection[str],
        retry_with: Adaptations,
    ) -> None:
        self._job, self._graph, self._lanes = job, graph, lanes
        self._couriers, self._purse, self._ledger, self._monitor = couriers, purse, ledger, monitor
        self._retry, self._retry_with = retry, retry_with
        # For each caller, its calls in flight by id, each with all the tasks that wait for it.
        self._flights: dict[int, dict[str, list[Call]]] = {caller: {} for caller in lanes}
        self._wake = {caller: lane.changed for caller, lane in lanes.items()}
        self._judges = [id_ for id_, lane in lanes.items() if lane.caller.role == "judge"]
        self._answering: set[int] = set()
        self._tasks = asyncio.TaskGroup()
        self._stopping = False
        # Conversations that needed the raised cap; their later turns will need it too.
        self._retried: set[tuple[int, int]] = set()

    async def run(self) -> None:
        """Until nothing more can be sent and nothing is in flight. It may be run again."""
        self._answering = set(self._lanes) - set(self._judges)
        async with asyncio.TaskGroup() as self._tasks:
            for caller in self._lanes:
                self._tasks.create_task(self._feed(caller))

    def stop(self) -> None:
        """Start no more calls. `run` returns when those in flight are settled."""
        self._stopping = True
        for caller, lane in self._lanes.items():
            lane.close()
            self._wake[caller].set()

    async def _feed(self, caller: int) -> None:
        """Keep one lane full. Each has its own feeder, so a slow one holds up no other."""
        lane, flights, wake = self._lanes[caller], self._flights[caller], self._wake[caller]
        courier = self._couriers[caller] if lane.caller.spec.batch else None
        while not self._stopping and not self._purse.is_short:
            wake.clear()
            if avoid := lane.questions_in_doubt():
                witness = self._graph.take_about_another_question(caller, avoid)
                await self._dispatch(lane, witness, first=True)
            room = courier.room() if courier else lane.room(len(flights))
            if tasks := self._graph.take(caller, room):
                await self._dispatch(lane, tasks)
                await (courier.hand_in(all_of_it=False) if courier else asyncio.sleep(0))
            elif flights or (caller in self._judges and self._answering):
                await wake.wait()
            else:
                break
        self._answering.discard(caller)
        self._wake_judges()
        if courier:
            await courier.hand_in(all_of_it=True)

    async def _dispatch(self, lane: Lane, tasks: list[Task], first: bool = False) -> None:
        answers = await self._ledger.answers(tasks)
        caller = lane.caller.version.id
        flights, courier = self._flights[caller], self._couriers.get(caller)
        billed: list[Call] = []
        new: list[Call] = []
        for call in (self._job.call_for(task, answers) for task in tasks):
            is_billed = self._ledger.was_billed(call.id) and call.id not in flights
            (billed if is_billed else new).append(call)
        lane.prefixes.plan([call for call in new if self._launch(lane, call, False, first)])
        replies = await self._ledger.replies([call.id for call in billed])
        for call in billed:
            stored = replies.get(call.id)
            is_out_again = courier and courier.carries(call)
            if stored and not is_out_again and not self._is_to_be_asked_again(call, stored):
                self._settle(lane, call, stored)
            else:
                self._launch(lane, call, again=stored is not None, first=first)

    def _is_to_be_asked_again(self, call: Call, stored: StoredReply) -> bool:
        if not self._retry or stored.run_id == self._ledger.run_id:
            return False
        return self._job.read(call, stored.reply).status in self._retry

    def _launch(self, lane: Lane, call: Call, again: bool, first: bool) -> bool:
        """Says whether it makes a live call."""
        question, _, lineup = call.task
        flights, courier = self._flights[lineup.caller_id], self._couriers.get(lineup.caller_id)
        if again and not lineup.judge_id:
            self._retried.add((question, lineup.caller_id))
        extra = self._retry_with if again or (question, lineup.caller_id) in self._retried else {}
        if call.id in flights:
            flights[call.id].append(call)
        elif courier and call.id in courier.failures:
            self._settle(lane, call, courier.failures[call.id])
        elif courier and courier.carries(call):
            courier.join(call)
        elif lane.closed:
            pass
        elif courier and lane.caller.spec.batch:
            if not courier.gather(call, extra):
                self._graph.offer([call.task])
        else:
            flights[call.id] = [call]
            self._tasks.create_task(self._fly(lane, call, extra, first))
            return True
        return False

    async def _fly(self, lane: Lane, call: Call, extra: Adaptations, first: bool) -> None:
        outcome = await lane.call(call, extra, first)
        caller = call.task.lineup.caller_id
        for waiting in self._flights[caller].pop(call.id):
            if outcome is not None:
                self._settle(lane, waiting, outcome)
            elif not lane.closed:  # A batch may yet leave room for it in the budget.
                self._graph.offer([waiting.task])
        self._wake[caller].set()

    def _settle(self, lane: Lane, call: Call, outcome: StoredReply | Failure) -> None:
        if isinstance(outcome, Failure):
            source, reading = None, read_failure(outcome)
        elif drift := lane.drift(outcome.reply.served_model):
            source, reading = outcome, read_failure(drift)
        else:
            source, reading = outcome, self._job.read(call, outcome.reply)
        self._ledger.note_result(call, reading, source)
        self._monitor.settled(call, reading)
        question, turn, lineup = call.task
        if reading.status == "ok" and not lineup.judge_id:
            self._graph.answered(question, turn, lineup.model_id)
            self._wake_judges()

    def _wake_judges(self) -> None:
        for judge in self._judges:
            self._wake[judge].set()
