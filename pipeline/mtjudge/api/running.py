"""Planning and running a sweep."""

from collections.abc import Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any, ParamSpec

import pyarrow

from mtjudge.api.database import Database
from mtjudge.api.launching import (
    PathLike,
    await_apart,
    check_fresh,
    labels_as_text,
    options_for,
    part_for,
    resume_command,
    wait_for,
    with_budget,
)
from mtjudge.api.progress import Progress
from mtjudge.api.reading.leaderboard import closing_leaderboard
from mtjudge.api.rows import Rows
from mtjudge.config.sweep import Sweep, unpack
from mtjudge.engine.context import RunOptions
from mtjudge.engine.job import JobOptions
from mtjudge.engine.run import execute
from mtjudge.planning.checked_sweep import CheckedSweep, check
from mtjudge.planning.estimate import Estimate
from mtjudge.planning.plan import make_plan
from mtjudge.store.connections import database_path, open_or_empty
from mtjudge.store.reader import Reader, stored_bench
from mtjudge.store.unlocked import repeated_if_changed

P = ParamSpec("P")


@dataclass(frozen=True)
class Run:
    """What a run left behind. Missing results do not raise: see `complete`."""

    run_id: int
    db: Path
    outcome: str
    """Its status in the view `runs`: complete, incomplete, budget or detached."""

    @property
    def complete(self) -> bool:
        """Whether no model lacks more of its results than `allow_missing` lets it."""
        return self.outcome == "complete"

    @property
    def all_replied(self) -> bool:
        """Whether no result is failed or missing. A reply that could not be read is a reply."""
        lacks = {each["status"] for row in self.status for each in row["failures"]}
        return not lacks & {"failed", "missing"}

    @cached_property
    def results(self) -> Rows:
        """The leaderboard of this run's models, read on first use."""
        return Rows(closing_leaderboard(self.db, self.run_id))

    @cached_property
    def status(self) -> Rows:
        """Its progress, spend and failures, read on first use."""
        return Database(self.db).status(run=self.run_id)


@dataclass(frozen=True)
class Rejudged(Run):
    diff: tuple[str, ...]
    """The words of the command that compares the two judges."""


@repeated_if_changed
def plan(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    only: str | Collection[str] = (),
    skip: str | Collection[str] = (),
    limit: int | None = None,
    answers_only: bool = False,
    fresh: str | None = None,
    quiet: bool = False,
) -> Rows:
    """Return the calls, tokens, cost and hours left for each model and judge.

    It makes no call and writes nothing. The other arguments are as in `run`."""
    path, part = database_path(db), part_for(only, skip, limit)
    find_bench = partial(stored_bench, path)
    checked = check(
        *unpack(sweep),
        find_bench,
        will_call=False,
        judging=not answers_only,
        part=part,
        fresh=check_fresh(fresh),
    )
    return plan_checked(checked, path, Progress(quiet))


@repeated_if_changed
def plan_checked(
    sweep: CheckedSweep, database: Path, progress: Progress, retry: Collection[str] = ()
) -> Rows:
    with progress.step("Finding the work that is left"), open_or_empty(database) as connection:
        made = make_plan(sweep, Reader(connection), retry, closely=True)
    for notice in made.notices:
        progress.notice(notice)
    columns = {f.name: [getattr(each, f.name) for each in made.estimates] for f in fields(Estimate)}
    return Rows(pyarrow.table(columns))


async def run_async(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    only: str | Collection[str] = (),
    skip: str | Collection[str] = (),
    limit: int | None = None,
    labels: Mapping[str, str | float] | None = None,
    fresh: str | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    answers_only: bool = False,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    budget_usd: float | None = None,
    job_budget_usd: float | None = None,
    detach: bool = False,
    ask_above_usd: float | None = None,
    quiet: bool = False,
) -> Run:
    """Do what the sweep wants and the database lacks.

    `only` and `skip` choose models by globs on their names, and `limit` asks the first so many of
    the sweep's questions. `labels` are kept with the run as text, in the view `runs`.
    `fresh` asks the models afresh, once for each such label, and starts no version.

    `workers` is the number of Ray actors; 0 does without Ray. `retry` names the statuses of
    unusable results to ask for again, and `max_tokens` is the output cap for just those.
    `budget_usd` caps this run, and `job_budget_usd` the sweep's runs until it is complete.
    `detach` leaves batches running, for a later run to fetch. With `ask_above_usd`, a run that may
    cost more asks first, if it is on a terminal.

    The work is done in another thread, so the caller's loop stays free. Cancelled once, it stores
    the calls in flight before it ends. Cancelled twice, it drops them.
    """

    async def check_and_run() -> Run:
        spec, origin = unpack(sweep)
        part, kept = part_for(only, skip, limit), labels_as_text(labels)
        flags = [*(["--db", str(db)] if db else []), *(["--answers-only"] if answers_only else [])]
        measurement = check_fresh(fresh)
        flags += [*part.flags, *(["--fresh", measurement] if measurement else [])]
        flags += [word for key, value in kept.items() for word in ("--label", f"{key}={value}")]
        flags += [] if job_budget_usd is None else ["--job-budget", str(job_budget_usd)]
        command = resume_command("run", origin, flags)
        options = options_for(db, workers, ray_address, retry, max_tokens, command, detach)
        find_bench = partial(stored_bench, options.database)
        spec = with_budget(spec, budget_usd, job_budget_usd)
        checked = check(
            spec,
            origin,
            find_bench,
            will_call=True,
            judging=not answers_only,
            part=part,
            is_first_run=not options.database.exists(),
            fresh=measurement,
        )
        job = JobOptions(job_budget_usd, origin.file, checked.is_whole and not answers_only)
        file = origin.file and (origin.folder / origin.file.name).resolve()
        options = replace(options, job=job, sweep_file=file, labels=kept)
        return await run_checked(checked, options, Progress(quiet, ask_above_usd))

    return await await_apart(check_and_run())


async def run_checked(sweep: CheckedSweep, options: RunOptions, progress: Progress) -> Run:
    run_id, outcome, _ = await execute(sweep, options, progress)
    return Run(run_id, options.database.absolute(), outcome)


def _blocking(start: Callable[P, Coroutine[Any, Any, Run]]) -> Callable[P, Run]:
    def run(*arguments: P.args, **keywords: P.kwargs) -> Run:
        """Do as `run_async` does, and wait for it."""
        return wait_for(start(*arguments, **keywords))

    run.__qualname__ = "run"
    return update_wrapper(run, start, assigned=["__annotations__"])


run = _blocking(run_async)
