"""One run, from opening the database to closing it."""

import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from mtjudge.analysis.ratings.stored import renew_ratings
from mtjudge.display import dollars
from mtjudge.engine.context import Prepared, RunContext, RunOptions, binding_job, cap_for
from mtjudge.engine.functions import imported
from mtjudge.engine.job import Job, find_job
from mtjudge.engine.logins import signed_in, vendors_environment
from mtjudge.engine.monitor import Counts, Monitor
from mtjudge.engine.recorder import Recorder
from mtjudge.engine.rounds import EarlyEnd, Rounds
from mtjudge.engine.workers import http
from mtjudge.engine.workers.cluster import Cluster
from mtjudge.errors import first_of
from mtjudge.planning.adaptive.tournament import shortfall
from mtjudge.planning.checked_sweep import CheckedSweep
from mtjudge.planning.estimate import Estimate, describe
from mtjudge.planning.own_systems import function_of
from mtjudge.planning.plan import Plan, called_by_workers, make_plan
from mtjudge.store import earlier_runs
from mtjudge.store.connections import held_to_write_async, make_folder_for
from mtjudge.store.reader import Reader
from mtjudge.store.writer import Writer

# DuckDB would keep all that it reads of a large file.
_MEGABYTES_TO_PLAN_IN, _MEGABYTES_TO_RATE_IN = 64, 128
NOTHING_NEW = "This run measured nothing new: there was no call left to make."
_WHY_LEFT = {
    "budget": "the run reached its budget",
    "job_budget": "the job reached its budget",
    "detached": "they are in a batch, or wait for one",
}


class Display(Protocol):
    def notice(self, message: str) -> None: ...

    def step(self, what: str) -> AbstractContextManager[None]:
        """Say what is being done, if the block takes long. The loop may be blocked meanwhile."""

    async def announce(self, estimates: Sequence[Estimate], budget: float | None) -> None:
        """Say what the run should cost. To call it off, raise."""

    async def watch(self, counts: Sequence[Counts]) -> None:
        """Show the counts, which keep changing, until cancelled."""


class Finished(NamedTuple):
    run_id: int
    status: str
    budget_used_usd: float


async def execute(sweep: CheckedSweep, options: RunOptions, display: Display) -> Finished:
    """Get the results that are missing. This blocks at times, so give it a loop of its own."""
    # Checking and planning await nothing, and a run that was cancelled meanwhile must not begin.
    await asyncio.sleep(0)
    make_folder_for(options.database)
    cluster = Cluster(options.ray_address, options.workers)
    try:
        return await _plan_and_run(sweep, options, display, cluster)
    finally:
        with display.step("Stopping Ray"):
            await cluster.stopped(options.timing.ray_stop)


async def _plan_and_run(
    sweep: CheckedSweep, options: RunOptions, display: Display, cluster: Cluster
) -> Finished:
    environment = vendors_environment(sweep.origin.folder)  # Ray changes HOME while it starts.
    async with AsyncExitStack() as stack:
        with display.step("Opening the database"):
            held = held_to_write_async(options.database, display.notice)
            connection = await stack.enter_async_context(held)
        reader, writer = Reader(connection), Writer(connection)
        sweep = replace(sweep, questions=reader.with_images(sweep.questions))
        with display.step("Finding the work that is left"):
            # While Ray starts, HOME is not the user's, and their code must not see that.
            has_code = any(function_of(entry.spec) for entry in sweep.entries)
            start = (lambda: None) if has_code else cluster.start_early
            planning = partial(make_plan, sweep, reader, options.retry, on_live_calls=start)
            plan = reader.sparing_memory(planning, _MEGABYTES_TO_PLAN_IN)
            job = find_job(plan, options.job, reader)
        for notice in [*plan.notices, *([job.notice] if job else [])]:
            display.notice(notice)
        if plan.has_nothing_to_do:
            display.notice(_nothing_new(plan, takes_fresh=options.job is not None))
        with display.step("Signing in"):
            logins = await stack.enter_async_context(signed_in(plan, environment, options.timing))
        await asyncio.sleep(0)
        await display.announce(plan.estimates, cap_for(plan, job))
        with display.step("Importing your code"):
            functions = await stack.enter_async_context(imported(plan))
        if functions and any(map(plan.history.graph.left, called_by_workers(plan.sweep))):
            with display.step("Starting Ray"):
                await cluster.settled()
        ready = Prepared(plan, options, cluster, job, functions, logins)
        finished = await _record_run(ready, reader, writer, display)
        with display.step("Fitting the ratings"):
            renew_ratings(reader, writer, _MEGABYTES_TO_RATE_IN)
        if finished.status == "budget":
            budget = f"budget of {dollars(sweep.spec.budget_usd)}"
            if binding := binding_job(plan, job):
                budget = f"job budget of {dollars(binding.budget_usd)}"
            with display.step("Finding the work that is left"):
                rest = describe(make_plan(sweep, reader, options.retry).estimates)
            display.notice(f"The {budget} is reached. To finish: {rest}.")
        for tournament in () if finished.status in _WHY_LEFT else plan.sweep.tournaments:
            if lack := shortfall(reader, tournament):
                display.notice(f"{plan.sweep.callers[tournament.judge_id].name}: {lack}")
        return finished


def _nothing_new(plan: Plan, takes_fresh: bool) -> str:
    is_askable = any(caller.role == "candidate" for caller in plan.sweep.callers.values())
    return NOTHING_NEW + " To ask the models afresh, add --fresh with a new label." * (
        takes_fresh and is_askable
    )


async def _record_run(
    ready: Prepared, reader: Reader, writer: Writer, display: Display
) -> Finished:
    """Store the run's row and write its log, whichever way it ends."""
    plan, options, job = ready.plan, ready.options, ready.job
    with options.database.with_suffix(".log.jsonl").open("a", encoding="utf-8") as log:
        run_id, status = _begin(plan, writer, options, job), "error"
        monitor, context = Monitor(plan, run_id, log, display.notice), None
        try:
            with http.suited_to_many_calls(), ThreadPoolExecutor(1, "mtjudge-writer") as thread:
                recorder = Recorder(plan, run_id, reader, writer, thread, options.timing)
                async with http.open_session() as session:
                    context = RunContext(ready, recorder, monitor, session)
                    early_end = await _run_until_cancelled(context, display)
            allowed, logs = plan.sweep.spec.allow_missing, plan.sweep.checked.log
            is_enough = earlier_runs.largest_share_missing(reader, run_id) <= allowed
            if logs and (excess := logs.too_many_unreadable(allowed)):
                is_enough = False
                display.notice(excess)
            status = early_end or ("complete" if is_enough else "incomplete")
        except asyncio.CancelledError:
            status = "interrupted"
            raise
        finally:
            if context and context.budget.job:
                writer.count_for_job(run_id, context.budget.job.usd)
            if job and status == "complete" and options.job and options.job.can_complete:
                writer.end_job(job.record.job_id or run_id)
            writer.finish_run(run_id, status)
            monitor.finished(status)
    return Finished(run_id, status, context.budget.spent)


def _begin(plan: Plan, writer: Writer, options: RunOptions, job: Job | None) -> int:
    sweep = plan.sweep
    with writer.transaction():
        if sweep.checked.log:
            writer.add_conversations(sweep.bench.id, sweep.checked.logged)
        else:
            writer.add_bench(sweep.bench.id, sweep.checked.bench_questions)
        writer.use(sweep.uses)
        writer.add_results(plan.history.supplied)
        writer.remove_results(plan.history.outdated.keys)
        run_id = writer.begin_run(
            sweep.bench.id,
            list(sweep.questions),
            plan.history.grid.lineups_to_store,
            options.command,
            sweep=str(options.sweep_file) if options.sweep_file else None,
            labels=options.labels,
        )
        writer.add_picks(run_id, plan.history.grid.picks)
        if job:
            writer.add_to_job(run_id, job.record)
    return run_id


async def _run_until_cancelled(context: RunContext, display: Display) -> EarlyEnd | None:
    """The first cancellation waits for the calls in flight. A second one drops them."""
    rounds, monitor = Rounds(context), context.monitor
    work = asyncio.create_task(_work(context, rounds, display.watch([*monitor.counts.values()])))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        rounds.stop()
        monitor.notice(
            "Stopping. The calls in flight are paid for, so they are awaited and stored. "
            "Ctrl-C again leaves without them."
        )
        if rounds.has_calls_at_a_provider:
            monitor.notice("Batches go on at the provider. The next run fetches them.")
        await work
        raise


async def _work(
    context: RunContext, rounds: Rounds, watching: Coroutine[Any, Any, None]
) -> EarlyEnd | None:
    try:
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(each) for each in (watching, *context.services())]
            try:
                await _store_notes(context, early_end := await rounds.run())
            finally:
                await context.recorder.flush()
            for task in background:
                task.cancel()
    except ExceptionGroup as group:
        raise first_of(group) from None
    return early_end


async def _store_notes(context: RunContext, early_end: EarlyEnd | None) -> None:
    """Store why results are missing, for `status`, and the limits that were seen, for `plan`."""
    recorder = context.recorder
    if early_end:
        await recorder.flush()  # A caller's own reason to stop comes first.
        cause = "job_budget" if early_end == "budget" and context.binding_job else early_end
        for caller in context.plan.sweep.callers:
            recorder.add_stop(caller, cause, _WHY_LEFT[cause])
    await recorder.write(lambda writer: writer.put_limits(context.limits_seen))
