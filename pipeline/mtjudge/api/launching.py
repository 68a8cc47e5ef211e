"""What every command that makes calls shares: its options, and waiting for it."""

import asyncio
import os
import shlex
from collections.abc import Collection, Coroutine, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from threading import Thread
from typing import Any, Generic, TypeVar

from mtjudge.config.schema import SweepSpec
from mtjudge.config.sweep import Origin
from mtjudge.engine.context import LOST_BATCH, RunOptions
from mtjudge.engine.job import JobOptions
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.judging.reading import UNUSABLE
from mtjudge.planning.part import Part
from mtjudge.store.connections import database_path
from mtjudge.timing import TIMING

T = TypeVar("T")
PathLike = str | os.PathLike[str]

MAX_WORKERS = 256
LONGEST_LABEL = 1000
LAST_WRITE_SECONDS = 0.5


def options_for(
    db: PathLike | None,
    workers: int | None,
    ray_address: str | None,
    retry: str | Collection[str] = (),
    max_tokens: int | None = None,
    command: str | None = None,
    detach: bool = False,
    job: JobOptions | None = None,
) -> RunOptions:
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
    path, timing = database_path(db), TIMING.get()
    return RunOptions(
        path, workers, ray_address, statuses, max_tokens, command, detach, timing, job
    )


def resume_command(name: str, origin: Origin | None, words: Sequence[str]) -> str | None:
    """Return the command that goes on with a run. None can name a sweep that was made in Python."""
    if origin and not origin.file:
        return None
    return shlex.join(["mtjudge", name, *([str(origin.file)] if origin else []), *words])


def part_for(only: str | Collection[str], skip: str | Collection[str], limit: int | None) -> Part:
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise InputError("--limit is a number of questions. Give 1 or more.")
    only, skip = ([globs] if isinstance(globs, str) else list(globs) for globs in (only, skip))
    return Part(only, skip, limit)


def labels_as_text(labels: Mapping[str, str | float] | None) -> dict[str, str]:
    """A number becomes text, so that a label is the same from Python as from `--label`."""
    for key, value in (labels or {}).items():
        if not isinstance(key, str) or not key.strip() or "=" in key:
            raise InputError(f"a label's key must be a word such as 'commit', and not {key!r}.")
        text = f"{key}={value}"
        is_plain = isinstance(value, str | int | float) and text.isprintable()
        if not is_plain or len(text) > LONGEST_LABEL:
            raise InputError(
                f"the label {key[:40]!r} must be a number or one line of text, "
                f"of at most {LONGEST_LABEL:,} characters with its key."
            )
    return {key: str(value) for key, value in (labels or {}).items()}


def check_fresh(label: str | None) -> str | None:
    """An empty label is what a script passes when its variable is unset."""
    if label is None:
        return None
    text = str(label).strip()
    if not text or not text.isprintable() or len(text) > LONGEST_LABEL:
        raise InputError(
            "--fresh takes a label for the measurement, such as a date or a build's number: "
            f"one line, of at most {LONGEST_LABEL:,} characters."
        )
    return text


def usual_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(4, (cores or 1) // 2))


def with_budget(
    spec: SweepSpec, budget: float | None, job_budget: float | None = None
) -> SweepSpec:
    """No run may spend more than its whole job, so a job budget is a cap on the run too."""
    for name, amount in (("budget", budget), ("job budget", job_budget)):
        if amount is not None and not 0 <= amount < float("inf"):
            raise InputError(f"the {name} is a number of dollars, such as 50.")
    budget = spec.budget_usd if budget is None else budget
    budget = min((each for each in (budget, job_budget) if each is not None), default=None)
    return spec if budget is None else spec.model_copy(update={"budget_usd": budget})


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on its own loop, because a notebook already runs one in this thread."""
    run = _OwnLoop(coroutine)
    run.thread.start()
    try:
        wait([run.ended])
    except BaseException:  # This is Ctrl-C, or whatever the caller's signal handler raises.
        for seconds in (None, LAST_WRITE_SECONDS):
            with suppress(KeyboardInterrupt):
                run.cancel()
                if wait([run.ended], seconds).done:
                    run.thread.join()
        raise
    return run.result()


async def await_apart(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await a coroutine on its own loop, so the caller's stays free. Pass cancellations on."""
    run = _OwnLoop(coroutine)
    run.thread.start()
    ended, cancellation = asyncio.wrap_future(run.ended), None
    while not ended.done():
        try:
            await asyncio.shield(ended)
        except asyncio.CancelledError as error:
            cancellation = error
            run.cancel()
    result = run.result()
    if cancellation:  # It came too late to stop anything.
        raise cancellation
    return result


class _OwnLoop(Generic[T]):
    """A coroutine, on a loop in another thread."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(coroutine)
        self._is_cancelled = False
        self._exit: BaseException | None = None
        self.thread = Thread(target=self._drive, name="mtjudge-run")
        self.ended: Future[None] = Future()

    def cancel(self) -> None:
        with suppress(RuntimeError):  # The loop has just closed.
            if self._is_cancelled:  # Without a step between, the task takes the two for one.
                self._loop.call_soon_threadsafe(lambda: self._loop.call_soon(self._task.cancel))
            else:
                self._loop.call_soon_threadsafe(self._task.cancel)
        self._is_cancelled = True

    def result(self) -> T:
        if self._exit and (self._task.cancelled() or not self._task.exception()):
            raise self._exit
        return self._task.result()

    def _drive(self) -> None:
        try:
            with closing(self._loop):
                self._finish()
        finally:
            self.ended.set_result(None)

    def _finish(self) -> None:
        while not self._task.done():
            try:
                self._loop.run_until_complete(asyncio.wait([self._task]))
            except (SystemExit, KeyboardInterrupt) as error:
                # These stop the loop at once, but the task has replies to store and a lock to free.
                if not self._exit:
                    self._exit = error
                    self._task.cancel()
