"""Turns a script's flags and environment into a sweep, and runs one script at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mtjudge.api.progress import Progress
from mtjudge.api.running import Run, run
from mtjudge.benches import find_bench
from mtjudge.benches.bench import Bench
from mtjudge.benches.public import find_public
from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.endpoints import read_environment
from mtjudge.config.sweep import Sweep
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError
from mtjudge.interop.layout import bench_folder
from mtjudge.store.connections import database_path, make_folder_for
from mtjudge.store.reader import stored_bench

_PROVIDERS_BY_PREFIX = {"claude": "anthropic", "gemini": "gemini"}


def load_questions(bench_name: str, database: Path) -> tuple[str, Bench]:
    """Return what a sweep calls the bench, and the bench. A public one needs no folder."""
    find_stored = partial(stored_bench, database)
    for written in (str(bench_folder(bench_name)), bench_name):
        is_at_hand = find_public(written) or Path(written).exists()
        if is_at_hand and (bench := find_bench(written, Path(written), find_stored)):
            return written, bench
    raise InputError(
        f"{bench_folder(bench_name)}/question.jsonl: no such file. Run this in the folder that "
        "holds 'data', or check --bench-name."
    )


@dataclass(frozen=True)
class CallOptions:
    """The flags that say how a script calls its one model or judge."""

    written: str
    api_base: str | None
    parallel: int | None
    rpm: float | None
    tpm: float | None
    workers: int | None
    db: Path | None
    allow_missing: float
    retry: list[str] | None
    retry_max_tokens: int | None = None

    @property
    def database(self) -> Path:
        return database_path(self.db)

    @property
    def name(self) -> str:
        return self._model.partition("/")[2]

    @property
    def spec(self) -> dict[str, Any]:
        base = self.api_base or read_environment(Path()).get("OPENAI_API_BASE")
        return {"model": self._model, "base_url": base if self._is_openai else None}

    def run(self, *, answers_only: bool = False, **keys: Any) -> Run:
        limit = {"concurrency": self.parallel, "rpm": self.rpm, "tpm": self.tpm}
        sweep = Sweep(limits={self._model: limit}, allow_missing=self.allow_missing, **keys)
        return run(
            sweep,
            self.database,
            workers=self.workers,
            answers_only=answers_only,
            retry=[status for each in self.retry or () for status in each.split(",")],
            max_tokens=self.retry_max_tokens,
            ask_above_usd=ASK_ABOVE_USD,
        )

    @property
    def _is_openai(self) -> bool:
        return self._model.startswith("openai/")

    @property
    def _model(self) -> str:
        """Return PROVIDER/MODEL. As in FastChat, a named server gets the name as it was typed."""
        if self.api_base:
            return f"openai/{self.written}"
        provider, slash, _ = self.written.partition("/")
        if slash and provider.lower() in BUILT_IN_PROVIDERS:
            return self.written
        family = self.written.partition("-")[0]
        return f"{_PROVIDERS_BY_PREFIX.get(family, 'openai')}/{self.written}"


@contextmanager
def one_script_at_a_time(database: Path) -> Iterator[None]:
    """Wait for other scripts: people start several at once, and a database takes one run."""
    make_folder_for(database)
    mark = Path(f"{database.resolve()}.queue")
    has_waited = False
    while True:
        with mark.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                Progress(quiet=has_waited).notice(
                    f"{database}: waiting for another script to end. To run them side by side, "
                    "give each its own --db."
                )
                has_waited = True
                fcntl.flock(file, fcntl.LOCK_EX)
            if _is_still_at(mark, file.fileno()):
                try:
                    yield
                finally:
                    mark.unlink(missing_ok=True)
                return


def _is_still_at(mark: Path, descriptor: int) -> bool:
    """Tell whether the locked file is still the one at this path. Each holder removes it."""
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), mark.stat())
    return False
