"""The figures that the report shows, each from the view or command that defines it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version as installed_version
from itertools import combinations, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, get_args

from mtjudge.analysis.judges.diff import diff_judges
from mtjudge.analysis.ratings.stored import renew_ratings
from mtjudge.analysis.run_changes import run_changes
from mtjudge.analysis.selection import find_models
from mtjudge.api.reading.audits import Audit, audit
from mtjudge.api.reading.leaderboard import Options, leaderboard
from mtjudge.api.reading.status import find_run, status
from mtjudge.api.reporting.bench_figures import bench_figures
from mtjudge.api.reporting.experiments import experiments
from mtjudge.api.reporting.slices import slices
from mtjudge.api.rows import Row
from mtjudge.display import counted
from mtjudge.errors import InputError
from mtjudge.report.grid import grid
from mtjudge.report.page import write_report
from mtjudge.store.excerpt import excerpt
from mtjudge.store.reader import Reader
from mtjudge.store.records import now
from mtjudge.store.writer import Writer

_MOST_JUDGE_PAIRS = 10
_PRIVATE_PARAMETER = re.compile(r"key|secret|password|auth|header|url|token$", re.IGNORECASE)
_TABLES = "head_to_head", "value", "costs"


def figures(reader: Reader, alive: bool, meta: Sequence[str] = ()) -> dict[str, Any]:
    """Return all that the page needs. `alive` says that a run holds the database."""
    reader = reader.remembering()  # The sections ask for many of the same warnings.
    results = leaderboard(reader, Options()).to_pylist()
    return {
        **{name: list(reader.dicts(f"reporting.{name}")) for name in _TABLES},
        "results": results,
        "categories": leaderboard(reader, Options("category")).to_pylist(),
        "turns": leaderboard(reader, Options("turn")).to_pylist(),
        "audits": {k: audit(reader, k, None, (), False).to_pylist() for k in get_args(Audit)},
        "judge_diffs": list(islice(_judge_diffs(reader), _MOST_JUDGE_PAIRS)),
        "run_changes": list(run_changes(reader)),
        **bench_figures(reader, results),
        "definitions": list(_definitions(reader)),
        "grid": grid(reader, meta),
        "admitted": [*meta],
        **experiments(reader, results, meta),
        **slices(reader, results, meta),
        **_progress(reader, alive),
    }


def write_narrowed_report(
    reader: Reader,
    alive: bool,
    database: Path,
    run: int | None,
    patterns: Sequence[str],
    file: Path,
    meta: Sequence[str] = (),
) -> None:
    """Report on a copy that lacks all the rest, so that no section can let any of it through."""
    run = 0 if run is None else find_run(reader, run) or 0
    models = [model.id for model in find_models(reader, patterns, run, all_versions=False)]
    narrowed = counted(len(models), "model") + (f" of run {run}" if run else "")
    latest = find_run(reader, None)
    with excerpt(database, models, run) as copy:
        part = Reader(copy)
        renew_ratings(part, Writer(copy))
        is_running = alive and find_run(part, None) == latest
        write_report(part, figures(part, is_running, meta) | {"narrowed": narrowed}, file)


def last_run_figures(reader: Reader, alive: bool) -> dict[str, Any]:
    """Return the figures that rest on the last run alone, and so cost only what it stored."""
    run = find_run(reader, None)
    board = leaderboard(reader, Options(run=run)).to_pylist() if run else []
    return {"run_results": board, **_progress(reader, alive)}


def _progress(reader: Reader, alive: bool) -> dict[str, Any]:
    callers = status(reader, None, alive).to_pylist()
    [(command,)] = reader.rows("status.command", run=find_run(reader, None))
    hidden = (version.name for version in reader.versions().by_id.values() if version.is_hidden)
    names_hidden = command and any(name in command for name in hidden)
    for failure in (failure for row in callers for failure in row["failures"]):
        failure["message"] = None  # A provider's may name an address, and a report gets passed on.
        if names_hidden:
            failure["remedy"] = failure["remedy"].replace(command, "run it again with")
    return {
        "status": callers,
        "runs": list(reader.dicts("reporting.runs")),
        "about": {"version": installed_version("mtjudge"), "written": now(), "running": alive},
    }


def _judge_diffs(reader: Reader) -> Iterator[list[Row]]:
    """Compare each two judges of a current bench that share results, the latest first."""
    for bench, rows in groupby(reader.rows("reporting.judges_by_bench"), itemgetter(0)):
        for new, old in combinations([judge for _, judge, _ in rows], 2):
            with suppress(InputError):
                if found := diff_judges(reader, old, new, bench, None).to_pylist():
                    yield found


def _definitions(reader: Reader) -> Iterator[Row]:
    for kind, view in (("bench", "benches"), ("judge", "judges"), ("model", "models")):
        for row in reader.dicts("reporting.definitions", view=view):
            definition = json.loads(row["definition"])
            for field in definition.keys() & {"params", "http"}:
                definition[field] = _without_secrets(definition[field])
            exact = json.dumps(definition, indent=2, ensure_ascii=False)
            yield row | {"kind": kind, "definition": exact, "model": definition.get("model")}


def _without_secrets(value: object) -> object:
    """Hide keys and addresses, which some gateways take among a request's parameters."""
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    if isinstance(value, dict):
        return {
            name: "(left out)" if _PRIVATE_PARAMETER.search(name) else _without_secrets(each)
            for name, each in value.items()
        }
    return value
