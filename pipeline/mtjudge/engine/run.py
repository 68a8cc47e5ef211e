"""One run, from opening the database to closing it."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import duckdb

from mtjudge.analysis.ratings import renew_ratings
from mtjudge.display import dollars
from mtjudge.engine.context import Engine, Options
from mtjudge.engine.monitor import Monitor, Tally
from mtjudge.engine.recorder import Ledger
from mtjudge.engine.workers import http
from mtjudge.engine.workers.process import suited_to_many_calls
from mtjudge.errors import Error
from mtjudge.planning.adaptive.tournament import shortfall
from mtjudge.planning.binding import bind
from mtjudge.planning.bound_sweep import Job
from mtjudge.planning.checks import CheckedSweep
from mtjudge.planning.estimate import Forecast, describe, forecast
from mtjudge.planning.history import History, batch_notices, recall
from mtjudge.store.connections import Opener, make_folder_for
from mtjudge.store.damage import naming_damage
from mtjudge.store.keys import ResultKey
from mtjudge.store.locks import held_by_this_run
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer


class Watcher(Protocol):
    def notice(self, message: str) -> None: ...

    async def announce(self, forecasts: Sequence[Forecast], budget: float | None) -> None:
        """Say what the run should cost. To call it off, raise."""

    async def watch(self, tallies: Sequence[Tally]) -> None:
        """Show the tallies, which keep changing, until cancelled."""


async def execute(sweep: CheckedSweep, options: Options, watcher: Watcher) -> int:
    """Do what is missing, and return the run's id. It blocks at times, so give it its own loop."""
    path = options.database
    await _heed_cancellation()
    make_folder_for(path)
    try:
        with held_by_this_run(path), naming_damage(path):
            connection = await _open_when_free(path, watcher)
            with connection:
                return await _run(sweep, Reader(connection), Writer(connection), options, watcher)
    except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
        raise Error(
            f"{path}: cannot be written, so the run has stopped: {error}\n"
            "What was stored is safe. If the disk is full, make room; then run again."
        ) from None


async def _heed_cancellation() -> None:
    """Checking and planning await nothing, and a run cancelled meanwhile should not begin."""
    await asyncio.sleep(0)


async def _open_when_free(path: Path, watcher: Watcher) -> duckdb.DuckDBPyConnection:
    opener = Opener(path, watcher.notice)
    while (connection := opener.try_once()) is None:
        await asyncio.sleep(opener.PAUSE_SECONDS)
    return connection


async def _run(
    sweep: CheckedSweep, reader: Reader, writer: Writer, options: Options, watcher: Watcher
) -> int:
    job = bind(sweep, reader.versions())
    history = recall(job, reader, options.retry)
    notices = [*job.notices, *batch_notices(history.batches)]
    for notice in notices:
        watcher.notice(notice)
    forecasts = forecast(job, reader, options.retry, roughly=True) if history.has_work else []
    await _heed_cancellation()
    await watcher.announce(forecasts, sweep.spec.budget_usd)
    with options.database.with_suffix(".log.jsonl").open("a", encoding="utf-8") as log:
        run_id = _begin(job, history, writer, options.command)
        monitor = Monitor(job, history.graph, run_id, log, watcher.notice)
        monitor.log.info("run_started", bench=job.bench.name, questions=len(job.questions))
        for notice in notices:
            monitor.log.warning("notice", message=notice)
        status = "error"
        try:
            with suited_to_many_calls(), ThreadPoolExecutor(1, "mtjudge-writer") as thread:
                ledger = Ledger(job, reader, writer, thread, run_id, history.attempts)
                async with http.open_session() as session:
                    ending = await Engine(job, history, ledger, monitor, options, session).run(
                        sum(each.cost_high or 0 for each in forecasts),
                        watcher.watch(list(monitor.tallies.values())),
                    )
            enough = reader.largest_share_missing(run_id) <= sweep.spec.allow_missing
            status = ending or ("complete" if enough else "incomplete")
        except asyncio.CancelledError:
            status = "interrupted"
            raise
        finally:
            writer.finish_run(run_id, status)
            tallies = [vars(tally) for tally in monitor.tallies.values()]
            monitor.log.info("run_finished", status=status, tallies=tallies)
    renew_ratings(reader, writer)
    for tournament in job.tournaments if status in ("complete", "incomplete") else ():
        if lack := shortfall(reader, tournament):
            watcher.notice(f"{job.callers[tournament.judge_id].name}: {lack}")
    if status == "budget":
        rest = describe(forecast(job, reader, options.retry, roughly=True))
        watcher.notice(
            f"The budget of {dollars(sweep.spec.budget_usd)} is reached. To finish: {rest}."
        )
    return run_id


def _begin(job: Job, history: History, writer: Writer, command: str | None) -> int:
    with writer.transaction():
        writer.add_bench(job.bench.id, job.sweep.bench_questions)
        writer.use(job.uses)
        writer.add_results(history.supplied)
        run_id = writer.begin_run(job.bench.id, list(job.questions), job.lineups, command)
        writer.add_picks(
            run_id, (ResultKey(key, turn, *lineup) for key, turn, lineup in history.picks)
        )
    return run_id
