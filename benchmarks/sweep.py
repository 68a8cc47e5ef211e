"""One sweep and its database, reached only through the `mtjudge` command."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.processes import Program
from benchmarks.server import JUDGE, Server
from benchmarks.setting import Failed

PROTOCOLS = ("openai", "anthropic", "gemini")
BOTH_MODES = ("single", "pairwise-all")
JUDGE_CAP = 2048
# A run that exits 3 has ended properly, and the results that it lacks are counted afterwards.
ENDED = (0, 3)

_MTJUDGE = (sys.executable, "-m", "mtjudge")
_RESULTS = """
    select concat_ws(' ', 'answer', model, question_id, turn) as key, status from answers
    union all
    select concat_ws(' ', 'grade', judge, model, question_id, turn), status from grades
    union all
    select concat_ws(' ', 'verdict', judge, model_a, model_b, question_id, turn, position_order),
        status
    from verdicts
"""


class Sweep:
    """Models m00, m01, ... on two-turn questions. They take `protocols` in turn."""

    def __init__(
        self,
        folder: Path,
        server: Server,
        *,
        models: int,
        questions: int,
        modes: Sequence[str] = BOTH_MODES,
        protocols: Sequence[str] = PROTOCOLS[:1],
        cap: int | None = None,
        prefix: str = "m",
        more_models: Sequence[str] = (),
        **keys: object,
    ) -> None:
        self.folder = folder
        self.db = folder / "results.duckdb"
        grades = models if "single" in modes else 0
        verdicts = models * (models - 1) if "pairwise-all" in modes else 0
        self.judge_calls = 2 * questions * (grades + verdicts)
        self.calls = 2 * questions * models + self.judge_calls
        names = [f"sim-{protocols[n % len(protocols)]}/{prefix}{n:02}" for n in range(models)]
        names += more_models
        sweep = {
            "questions": {"limit": questions},
            "modes": list(modes),
            "models": [{"model": n, "params": {"max_tokens": cap}} if cap else n for n in names],
            "judges": [{"model": f"sim-openai/{JUDGE}", "params": {"max_tokens": JUDGE_CAP}}],
            "providers": {
                f"sim-{api}": {"api": api, "base_url": server.url + "/v1" * (api == "openai")}
                for api in protocols
            },
        }
        (folder / "sweep.yaml").write_text(json.dumps(sweep | keys, indent=2))

    def start(self, workers: int | None) -> Program:
        words = [*_MTJUDGE, "run", "sweep.yaml", "--db", self.db.name]
        if workers is not None:
            words += ["--workers", str(workers)]
        return Program(words, self.folder, _environment())

    def sql(self, query: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = json.loads(self._ask("sql", query, "--format", "json"))
        return rows

    def count(self, query: str) -> int:
        [row] = self.sql(query)
        [value] = row.values()
        return int(value or 0)

    def seconds_for(self, *words: str, largest_file: int | None = None) -> float:
        started = time.monotonic()
        self._ask(*words, largest_file=largest_file)
        return time.monotonic() - started

    def results(self) -> list[tuple[str, str]]:
        """Return the key and the status of each result."""
        return [(row["key"], row["status"]) for row in self.sql(_RESULTS)]

    def ok_results(self) -> int:
        return self.count(f"select count(*) from ({_RESULTS}) where status = 'ok'")

    def _ask(self, *words: str, largest_file: int | None = None) -> str:
        limit = f'ulimit -f {largest_file // 512}; exec "$@"' if largest_file else 'exec "$@"'
        done = subprocess.run(
            ["sh", "-c", limit, "sh", *_MTJUDGE, *words, "--db", self.db.name],
            cwd=self.folder,
            env=_environment(),
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        if done.returncode:
            raise Failed(f"`mtjudge {words[0]}` exited {done.returncode}: {done.stderr[-300:]}")
        return done.stdout


def _environment() -> dict[str, str]:
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    if data := environment.get("MTJUDGE_DATA"):  # The commands run in another folder.
        environment["MTJUDGE_DATA"] = str(Path(data).resolve())
    return environment
