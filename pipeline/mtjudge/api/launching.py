"""What every command that makes calls shares: its options, and waiting for it."""

import asyncio
import os
from collections.abc import Collection, Coroutine
from contextlib import closing, suppress
from threading import Event, Thread
from typing import Any, TypeVar

from mtjudge.config.schema import SweepSpec
from mtjudge.engine.assembly import LOST_BATCH, Options
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.judging.reading import UNUSABLE
from mtjudge.store.connections import database_path

T = TypeVar("T")
PathLike = str | os.PathLike[str]

MAX_WORKERS = 256
LAST_WRITE_SECONDS = 0.5


def options_for(
    db: PathLike | None,
    workers: int | None,
    ray_address: str | None,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    command: str | None = None,
    detach: bool = False,
) -> Options:
    statuses = {status.lower() for status in ([retry] if isinstance(retry, str) else retry)}
    known = (*UNUSABLE, "failed", LOST_BATCH)
    problems = [f"cannot retry '{s}'. {suggest(s, known)}" for s in statuses if s not in known]
    if max_tokens is not None and (max_tokens < 1 or not statuses):
        problems.append(
            "--max-tokens takes a number above 0, and goes with --retry. "
            "For every call, set 'max_tokens' in params."
        )
    workers = usual_workers() if workers is None else workers
    if not 0 <= workers <= MAX_WORKERS:
        problems.append(f"workers must be from 0 to {MAX_WORKERS}.")
    if ray_address and not workers:
        problems.append("--workers 0 does without Ray, so it does not go with --ray-address.")
    refuse(problems)
    return Options(database_path(db), workers, ray_address, statuses, max_tokens, command, detach)


def usual_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(4, (cores or 1) // 2))


def with_budget(spec: SweepSpec, budget: float | None) -> SweepSpec:
    if budget is not None and not 0 <= budget < float("inf"):
        raise InputError("the budget is a number of dollars, such as 50.")
    return spec if budget is None else spec.model_copy(update={"budget_usd": budget})


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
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
