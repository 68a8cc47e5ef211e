"""One run, from opening the database to closing it."""

import asyncio
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import duckdb

from mtjudge.analysis.ratings import renew_ratings
from mtjudge.engine.binding import bind
from mtjudge.engine.dispatcher import Dispatcher
from mtjudge.engine.flow.gate import Gate
from mtjudge.engine.flow.quota import Quota
from mtjudge.engine.history import History, recall
from mtjudge.engine.job import Job
from mtjudge.engine.lane import Lane
from mtjudge.engine.ledger import Ledger
from mtjudge.engine.monitor import Monitor, Tally
from mtjudge.engine.pool import Pool
from mtjudge.engine.preflight import CheckedSweep
from mtjudge.engine.runtime import suited_to_many_calls
from mtjudge.errors import Error, first_of
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.store.connections import InUseError, make_folder_for, open_to_write
from mtjudge.store.locks import held_by_this_run
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer

WAIT_FOR_DATABASE_MINUTES = 30


@dataclass(frozen=True)
class Options:
    database: Path
    workers: int
    ray_address: str | None
    retry: Collection[str]
    max_tokens: int | None
    command: str | None


class Watcher(Protocol):
    def notice(self, message: str) -> None: ...

    async def watch(self, tallies: Sequence[Tally]) -> None:
        """Show the tallies, which keep changing, until cancelled."""


async def execute(sweep: CheckedSweep, options: Options, watcher: Watcher) -> int:
    """Do what is missing, and return the run's id."""
    path = options.database
    make_folder_for(path)
    try:
        with held_by_this_run(path), closing(await _open_when_free(path, watcher)) as connection:
            reader, writer = Reader(connection), Writer(connection)
            run_id = await _run(sweep, reader, writer, options, watcher)
            renew_ratings(reader, writer)
            return run_id
    except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
        raise Error(
            f"{path}: cannot be written, so the run has stopped: {error}\n"
            "What was stored is safe. If the disk is full, make room; then run again."
        ) from None


async def _open_when_free(path: Path, watcher: Watcher) -> duckdb.DuckDBPyConnection:
    deadline, holder = time.monotonic() + 60 * WAIT_FOR_DATABASE_MINUTES, None
    while True:
        try:
            return open_to_write(path)
        except InUseError as error:
            if time.monotonic() > deadline:
                raise
            if error.holder != holder:
                holder = error.holder
                watcher.notice(
                    f"{path} is in use by {holder}. "
                    f"Waiting up to {WAIT_FOR_DATABASE_MINUTES} minutes for it to be closed there."
                )
        await asyncio.sleep(0.5)


async def _run(
    sweep: CheckedSweep, reader: Reader, writer: Writer, options: Options, watcher: Watcher
) -> int:
    job = bind(sweep, reader.versions())
    history = recall(job, reader, options.retry)
    with options.database.with_suffix(".log.jsonl").open("a", encoding="utf-8") as log:
        run_id = _begin(job, history, writer, options.command)
        monitor = Monitor(job, history.graph, run_id, log, watcher.notice)
        monitor.log.info("run_started", bench=job.bench.name, questions=len(job.questions))
        for notice in job.notices:
            monitor.notice(notice)
        status = "error"
        try:
            with suited_to_many_calls(), ThreadPoolExecutor(1, "mtjudge-writer") as thread:
                ledger = Ledger(job, reader, writer, thread, run_id, history.attempts)
                await _Engine(job, history, ledger, monitor, options).run(watcher)
            missing = reader.largest_share_missing(run_id)
            status = "complete" if missing <= sweep.spec.allow_missing else "incomplete"
        except asyncio.CancelledError:
            status = "interrupted"
            raise
        finally:
            writer.finish_run(run_id, status)
            tallies = [vars(tally) for tally in monitor.tallies.values()]
            monitor.log.info("run_finished", status=status, tallies=tallies)
    return run_id


def _begin(job: Job, history: History, writer: Writer, command: str | None) -> int:
    with writer.transaction():
        writer.add_bench(job.bench.id, job.sweep.bench_questions)
        writer.use(job.uses)
        writer.add_results(history.supplied)
        lineups = job.lineups if job.picks is None else dict.fromkeys(job.lineups, ())
        run_id = writer.begin_run(job.bench.id, list(job.questions), lineups, command)
        writer.add_picks(run_id, ((key, turn, *lineup) for key, turn, lineup in job.picks or ()))
    return run_id


class _Engine:
    """The moving parts, wired together."""

    def __init__(
        self, job: Job, history: History, ledger: Ledger, monitor: Monitor, options: Options
    ) -> None:
        self._ledger, self._monitor, spec = ledger, monitor, job.sweep.spec
        endpoints = {id_: c.endpoint for id_, c in job.callers.items() if c.endpoint}
        self._pool = Pool(endpoints, options.workers, options.ray_address, monitor.notice)
        quotas = {key: Quota.stated(limit) for key, limit in spec.limits.items()}
        # A provider's limits are on a model, under however many names the sweep calls it.
        self._gates: dict[tuple[str, str], Gate] = {}
        lanes = {}
        for id_, endpoint in endpoints.items():
            model = job.callers[id_].version.definition.model
            stated = [quotas[key] for key in (model, endpoint.provider) if key in quotas]
            gate = self._gates.setdefault(
                (model, endpoint.base_url), Gate(endpoint, stated, spec.patience, self._all_clear)
            )
            known = history.adaptations.get(id_, {}), history.served_models.get(id_, [])
            lanes[id_] = Lane(job.callers[id_], gate, self._pool, ledger, monitor, *known)
        cap: Adaptations = {RAISED_CAP: options.max_tokens} if options.max_tokens else {}
        self._dispatcher = Dispatcher(
            job, history.graph, lanes, ledger, monitor, options.retry, cap
        )

    async def run(self, watcher: Watcher) -> None:
        work = asyncio.create_task(self._work(watcher))
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            self._dispatcher.stop()
            self._monitor.notice(
                "Stopping. The calls in flight are paid for, so they are awaited and stored. "
                "Ctrl-C again leaves without them."
            )
            await work
            raise

    async def _work(self, watcher: Watcher) -> None:
        helpers = [
            self._pool.serve(),
            self._ledger.keep_flushing(),
            watcher.watch(list(self._monitor.tallies.values())),
            *(gate.keep_admitting() for gate in self._gates.values()),
        ]
        try:
            async with asyncio.TaskGroup() as tasks:
                running = [tasks.create_task(helper) for helper in helpers]
                try:
                    await self._dispatcher.run()
                finally:
                    await self._ledger.flush()
                for task in running:
                    task.cancel()
        except ExceptionGroup as group:
            raise first_of(group) from None

    async def _all_clear(self) -> None:
        await self._pool.ready()
        await self._ledger.caught_up()
