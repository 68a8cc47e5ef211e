"""Planning and running a sweep."""

import asyncio
import os
import shlex
from collections.abc import Collection, Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, TypeVar

import pyarrow

from mtjudge.api.leaderboard import leaderboard
from mtjudge.api.progress import Progress
from mtjudge.api.rows import Rows
from mtjudge.api.status import status
from mtjudge.config.sweep import Sweep, unpack
from mtjudge.engine.binding import bind
from mtjudge.engine.execution import Options, execute
from mtjudge.engine.history import recall
from mtjudge.engine.planning import calls_left
from mtjudge.engine.preflight import check
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.judging.reading import UNUSABLE
from mtjudge.store.connections import database_path, open_or_empty, open_to_read
from mtjudge.store.reader import Reader, stored_bench

T = TypeVar("T")
PathLike = str | os.PathLike[str]

MAX_WORKERS = 256
LAST_WRITE_SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    """What a run left behind. Missing results do not raise: see `complete`."""

    run_id: int
    db: Path
    complete: bool
    """Whether no model lacks more of its results than `allow_missing` lets it."""
    results: Rows = field(repr=False)
    """As `Database.results(run=run_id)` gives them."""
    status: Rows = field(repr=False)
    """As `Database.status(run=run_id)` gives it."""


def plan(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    answers_only: bool = False,
    quiet: bool = False,
) -> Rows:
    """The calls left for each model and judge. It makes no call and writes nothing."""
    path = database_path(db)
    find_bench = partial(stored_bench, path)
    checked = check(*unpack(sweep), find_bench, will_call=False, judging=not answers_only)
    with open_or_empty(path) as connection:
        reader = Reader(connection)
        job = bind(checked, reader.versions())
        for notice in job.notices:
            Progress(quiet).notice(notice)
        history = recall(job, reader, retry=())
        calls = calls_left(job, history, reader)
    rows = [
        {
            "role": caller.role,
            "name": caller.name,
            "calls": calls[id_],
            "wanted": history.graph.wanted[id_],
            "ok": history.graph.stored_ok[id_],
        }
        for id_, caller in job.callers.items()
    ]
    return Rows(pyarrow.Table.from_pylist(rows))


async def run_async(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    answers_only: bool = False,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    quiet: bool = False,
) -> Run:
    """Do what the sweep wants and the database lacks.

    `workers` is the number of Ray actors; 0 does without Ray. `retry` names the statuses of
    unusable results to ask for again, and `max_tokens` is the output cap for just those.

    Cancelled once, it stores the calls in flight before it ends. Cancelled twice, it drops them.
    """
    statuses = {status.lower() for status in ([retry] if isinstance(retry, str) else retry)}
    spec, origin = unpack(sweep)
    flags = [*(["--db", str(db)] if db else []), *(["--answers-only"] if answers_only else [])]
    command = shlex.join(["mtjudge", "run", str(origin.file), *flags]) if origin.file else None
    options = Options(
        database_path(db), _worker_count(workers), ray_address, statuses, max_tokens, command
    )
    _check_options(options)
    find_bench = partial(stored_bench, options.database)
    checked = check(spec, origin, find_bench, will_call=True, judging=not answers_only)
    run_id = await execute(checked, options, Progress(quiet))
    with open_to_read(options.database) as connection:
        reader = Reader(connection)
        [(outcome,)] = reader.rows("select status from runs where run_id = ?", [run_id])
        return Run(
            run_id,
            options.database,
            complete=outcome == "complete",
            results=Rows(leaderboard(reader, None, None, None, run_id, all_versions=False)),
            status=Rows(status(reader, run_id)),
        )


def run(
    sweep: Sweep | PathLike,
    db: PathLike | None = None,
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    answers_only: bool = False,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    quiet: bool = False,
) -> Run:
    """`run_async`, waited for."""
    return _wait_for(
        run_async(
            sweep,
            db,
            workers=workers,
            ray_address=ray_address,
            answers_only=answers_only,
            retry=retry,
            max_tokens=max_tokens,
            quiet=quiet,
        )
    )


def _wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """On a loop in another thread, because a notebook already runs one in this."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    ended = Event()

    def drive() -> None:
        with closing(loop):
            loop.run_until_complete(asyncio.wait([task]))
        ended.set()

    thread = Thread(target=drive, name="mtjudge-run")
    thread.start()
    try:
        ended.wait()
    except KeyboardInterrupt:
        for seconds in (None, LAST_WRITE_SECONDS):
            with suppress(KeyboardInterrupt, RuntimeError):  # The latter: the loop has just closed.
                loop.call_soon_threadsafe(task.cancel)
                if ended.wait(seconds):
                    thread.join()
        raise
    return task.result()


def _worker_count(workers: int | None) -> int:
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return max(1, min(4, (cores or 1) // 2))
    if not 0 <= workers <= MAX_WORKERS:
        raise InputError(f"workers must be from 0 to {MAX_WORKERS}.")
    return workers


def _check_options(options: Options) -> None:
    known = (*UNUSABLE, "failed")
    problems = [
        f"cannot retry '{status}'. {suggest(status, known)}"
        for status in options.retry
        if status not in known
    ]
    if options.max_tokens is not None and (options.max_tokens < 1 or not options.retry):
        problems.append(
            "--max-tokens takes a number above 0, and goes with --retry. "
            "For every call, set 'max_tokens' in params."
        )
    if options.ray_address and not options.workers:
        problems.append("--workers 0 does without Ray, so it does not go with --ray-address.")
    refuse(problems)
