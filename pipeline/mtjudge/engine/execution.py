"""One run, from opening the database to closing it."""

import asyncio
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from mtjudge.engine.dispatcher import Dispatcher
from mtjudge.engine.history import History, recall
from mtjudge.engine.job import Job, bind
from mtjudge.engine.lane import Lane
from mtjudge.engine.ledger import Ledger
from mtjudge.engine.monitor import Monitor, Tally
from mtjudge.engine.pool import Pool
from mtjudge.engine.preflight import CheckedSweep
from mtjudge.engine.quota import Quota
from mtjudge.providers.parameters import RAISED_CAP, Adaptations
from mtjudge.store.connections import open_to_write
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Use, Writer


@dataclass(frozen=True)
class Options:
    database: Path
    workers: int
    retry: Collection[str] = ()
    max_tokens: int | None = None


class Watcher(Protocol):
    def notice(self, message: str) -> None: ...

    async def watch(self, tallies: Sequence[Tally]) -> None:
        """Show the tallies, which keep changing, until cancelled."""


def log_path(database: Path) -> Path:
    return database.with_suffix(".log.jsonl")


async def execute(sweep: CheckedSweep, options: Options, watcher: Watcher) -> int:
    """Do what is missing, and return the run's id."""
    with ExitStack() as stack:
        connection = stack.enter_context(closing(open_to_write(options.database)))
        reader, writer = Reader(connection), Writer(connection)
        job = bind(sweep, reader.versions())
        history = recall(job, reader, options.retry)
        log = stack.enter_context(log_path(options.database).open("a", encoding="utf-8"))
        run_id = _begin(job, writer)
        monitor = Monitor(job, history.graph, run_id, log, watcher.notice)
        monitor.log.info("run_started", bench=job.bench.name, questions=len(job.questions))
        for notice in job.notices:
            monitor.notice(notice)
        status = "error"
        try:
            with ThreadPoolExecutor(1, "mtjudge-writer") as thread:
                ledger = Ledger(reader, writer, thread, run_id, history.attempts)
                await _work(job, history, ledger, monitor, options, watcher)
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


def _begin(job: Job, writer: Writer) -> int:
    uses = [Use(c.version, c.spec.meta, c.url_digest) for c in job.callers.values()]
    return writer.begin_run(
        [Use(job.bench), *uses],
        job.bench.id,
        job.sweep.bench_questions,
        list(job.questions),
        job.lineups,
    )


async def _work(
    job: Job, history: History, ledger: Ledger, monitor: Monitor, options: Options, watcher: Watcher
) -> None:
    pool = Pool({id_: c.endpoint for id_, c in job.callers.items() if c.endpoint}, options.workers)
    quotas = {key: Quota(limit) for key, limit in job.sweep.spec.limits.items()}
    lanes = {}
    for id_, caller in job.callers.items():
        model = caller.version.definition.model
        lanes[id_] = Lane(
            caller,
            [quotas[key] for key in (model, model.partition("/")[0]) if key in quotas],
            pool,
            ledger,
            monitor,
            history.adaptations.get(id_, {}),
            history.served_models.get(id_, []),
        )
    retry_with: Adaptations = {RAISED_CAP: options.max_tokens} if options.max_tokens else {}
    dispatcher = Dispatcher(job, history.graph, lanes, ledger, monitor, options.retry, retry_with)
    try:
        async with asyncio.TaskGroup() as tasks:
            helpers = (
                pool.serve(),
                ledger.keep_flushing(),
                watcher.watch(list(monitor.tallies.values())),
            )
            running = [tasks.create_task(helper) for helper in helpers]
            await dispatcher.run()
            await ledger.flush()
            for task in running:
                task.cancel()
    except ExceptionGroup as group:
        raise _first(group) from None
    finally:
        await ledger.flush()


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
