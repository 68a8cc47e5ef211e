"""What FastChat's flags and environment mean in a sweep."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mtjudge.api.running import Run, run
from mtjudge.benches import find_bench
from mtjudge.benches.bench import Bench
from mtjudge.benches.public import find_public
from mtjudge.config.catalog import BUILT_IN_PROVIDERS
from mtjudge.config.endpoints import read_environment
from mtjudge.config.sweep import Sweep
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError
from mtjudge.store.connections import database_path
from mtjudge.store.reader import stored_bench

_PROVIDERS_BY_PREFIX = {"claude": "anthropic", "gemini": "gemini"}


def bench_folder(bench_name: str) -> Path:
    return Path("data", bench_name)


def load_questions(bench_name: str, database: Path) -> tuple[str, Bench]:
    """The bench, and what a sweep calls it. A public one needs no folder."""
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
class Calling:
    """How the one model or judge of a script is reached."""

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
        """As in FastChat, a server that is named gets the name as it was typed."""
        if self.api_base:
            return f"openai/{self.written}"
        provider, slash, _ = self.written.partition("/")
        if slash and provider.lower() in BUILT_IN_PROVIDERS:
            return self.written
        family = self.written.partition("-")[0]
        return f"{_PROVIDERS_BY_PREFIX.get(family, 'openai')}/{self.written}"
