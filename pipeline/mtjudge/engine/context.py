"""The moving parts of a run, wired together."""

import asyncio
from collections.abc import Collection, Coroutine
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp

from mtjudge.engine.batch.sender import Courier
from mtjudge.engine.batch.submissions import Parcels
from mtjudge.engine.budget import Account, Purse
from mtjudge.engine.dispatcher import Dispatcher
from mtjudge.engine.limits.gate import Gate
from mtjudge.engine.limits.quota import Quota
from mtjudge.engine.live.prompt_cache import Prefixes
from mtjudge.engine.live.sender import Lane
from mtjudge.engine.monitor import Monitor
from mtjudge.engine.recorder import Ledger
from mtjudge.engine.rounds import Ending, Stages
from mtjudge.engine.workers import http
from mtjudge.engine.workers.pool import Pool
from mtjudge.engine.worst_case import WorstCase
from mtjudge.errors import first_of
from mtjudge.planning.bound_sweep import Job
from mtjudge.planning.history import History
from mtjudge.providers.caching import shortest_cached
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.store.reader import Reader

LOST_BATCH = "lost-batch"
_WHY_LEFT = {
    "budget": "the run reached its budget",
    "detached": "they are in a batch, or wait for one",
}


@dataclass(frozen=True)
class Options:
    database: Path
    workers: int
    ray_address: str | None
    retry: Collection[str]
    max_tokens: int | None
    command: str | None
    detach: bool = False


class Engine:
    def __init__(
        self,
        job: Job,
        history: History,
        ledger: Ledger,
        monitor: Monitor,
        options: Options,
        session: aiohttp.ClientSession,
    ) -> None:
        """`session` is for batches. Live calls go through the pool."""
        self._job, self._ledger, self._monitor, self._options = job, ledger, monitor, options
        spec, purse = job.sweep.spec, Purse(job.sweep.spec.budget_usd)
        endpoints = {id_: c.endpoint for id_, c in job.callers.items()}
        self._pool = Pool(endpoints, options.workers, options.ray_address, monitor.notice)
        quotas = {key: Quota.stated(limit) for key, limit in spec.limits.items()}
        # A provider's limits are on a model, under however many names the sweep calls it.
        self._gates: dict[tuple[str, str], Gate] = {}
        self._purse, self._worst_cases = purse, dict[int, WorstCase]()
        lanes, couriers = {}, {}
        for id_, endpoint in endpoints.items():
            caller = job.callers[id_]
            model = caller.version.definition.model
            stated = [quotas[key] for key in (model, endpoint.provider) if key in quotas]
            gate = self._gates.setdefault(
                (model, endpoint.base_url), Gate(endpoint, stated, spec.patience, self._all_clear)
            )
            prefixes = Prefixes(shortest_cached(endpoint), job.questions)
            known = history.adaptations.get(id_, {}), history.served_models.get(id_, [])
            share = purse.budget / len(endpoints)
            self._worst_cases[id_] = WorstCase(
                endpoint, job.usual_params(id_), share, partial(monitor.overran, caller)
            )
            account = Account(purse, self._worst_cases[id_])
            lanes[id_] = Lane(caller, gate, self._pool, ledger, monitor, account, prefixes, *known)
            if (earlier := history.batches.get(id_, [])) or caller.spec.batch:
                lane, send = lanes[id_], partial(http.exchange, session, endpoint)
                gives_up = LOST_BATCH in options.retry
                parcels = Parcels(lane, send, ledger, monitor, earlier, spec.patience, gives_up)
                couriers[id_] = Courier(lane, parcels, ledger, monitor, account)
        cap: Adaptations = {RAISED_CAP: options.max_tokens} if options.max_tokens else {}
        dispatcher = Dispatcher(
            job, history.graph, lanes, couriers, purse, ledger, monitor, options.retry, cap
        )
        self._stages = Stages(dispatcher, history, lanes, couriers, purse, ledger, monitor)

    async def run(self, most_usd: float, display: Coroutine[Any, Any, None]) -> Ending | None:
        work = asyncio.create_task(self._work(most_usd, display))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            self._stages.stop()
            self._monitor.notice(
                "Stopping. The calls in flight are paid for, so they are awaited and stored. "
                "Ctrl-C again leaves without them."
            )
            if self._stages.calls_in_batches:
                self._monitor.notice("Batches go on at the provider. The next run fetches them.")
            await work
            raise

    async def _work(self, most_usd: float, display: Coroutine[Any, Any, None]) -> Ending | None:
        helpers = [
            self._pool.serve(),
            self._ledger.keep_flushing(),
            display,
            *(gate.keep_admitting() for gate in self._gates.values()),
        ]
        try:
            async with asyncio.TaskGroup() as tasks:
                running = [tasks.create_task(helper) for helper in helpers]
                try:
                    await self._recall_bills()
                    tournaments = list(self._job.tournaments)
                    ending = await self._stages.run(tournaments, most_usd, self._options.detach)
                    await self._take_notes(ending)
                finally:
                    await self._ledger.flush()
                for task in running:
                    task.cancel()
        except ExceptionGroup as group:
            raise first_of(group) from None
        return ending

    async def _recall_bills(self) -> None:
        """What earlier runs were billed tells whether each model keeps to its output cap."""
        if self._purse.is_capped:
            read = partial(Reader.largest_bills, caller_ids=list(self._worst_cases))
            for id_, *largest in await self._ledger.read(read):
                self._worst_cases[id_].recall(*largest)

    async def _take_notes(self, ending: Ending | None) -> None:
        """For `status` and `plan`."""
        if ending:
            await self._ledger.flush()  # A caller's own reason to stop comes first.
            for caller in self._job.callers:
                self._ledger.note_stop(caller, ending, _WHY_LEFT[ending])
        limits = {model: gate.limits for (model, _), gate in self._gates.items() if gate.limits}
        await self._ledger.write(lambda writer: writer.put_limits(limits))
        if self._purse.is_capped:
            run_id, used = self._ledger.run_id, self._purse.spent
            await self._ledger.write(lambda writer: writer.put_budget_used(run_id, used))

    async def _all_clear(self) -> None:
        await self._pool.ready()
        await self._ledger.caught_up()
