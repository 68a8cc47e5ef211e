"""A look at a run costs about the same whatever the database holds, and copies nothing."""

import shutil
from pathlib import Path
from typing import NamedTuple

from benchmarks.history import MODELS, history
from benchmarks.server import serve
from benchmarks.setting import QUESTIONS, Failed, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table

_MOST = 2
_REPEATS = 3
_RPM, _CALLS_BEFORE_READING = 12_000, 4_000
# No command may write a larger file than this, so one that copies the database fails.
_LARGEST_FILE_BYTES = 2**20
_ONE_MODEL = "select judge, score, graded from scores where model = 'm00'"
_COMMANDS = {
    "status": ("status",),
    "query": ("sql", _ONE_MODEL),
    "results": ("results",),
}


class _Seconds(NamedTuple):
    results_at_rest: float
    status: float
    query: float
    results: float


def _best(sweep: Sweep, command: str) -> float:
    words = _COMMANDS[command]
    return min(sweep.seconds_for(*words, largest_file=_LARGEST_FILE_BYTES) for _ in range(_REPEATS))


def _seconds(setting: Setting, database: Path) -> _Seconds:
    questions = setting.scaled(QUESTIONS)
    with serve(setting, f"--rpm {setting.scaled(_RPM)}") as server:
        sweep = Sweep(setting.new_folder("reads"), server, models=2 * MODELS, questions=questions)
        shutil.copy(database, sweep.db)
        at_rest = _best(sweep, "results")
        with sweep.start(0) as run:
            run.watch(lambda: server.read()["billed"] >= setting.scaled(_CALLS_BEFORE_READING))
            during = {command: _best(sweep, command) for command in _COMMANDS}
            if not run.watch(lambda: True):
                raise Failed("the run ended before it had been read")
    sweep.db.unlink()
    return _Seconds(at_rest, **during)


def _ratio(what: str, seconds: float, against: float) -> Figure:
    measured = f"{seconds / against:.1f} times ({seconds:.2f} s against {against:.2f} s)"
    return Figure(what, measured, f"{_MOST} times", seconds / against <= _MOST)


def measure(setting: Setting) -> Table:
    made = history(setting)
    small, large = _seconds(setting, made.small), _seconds(setting, made.large)
    return Table(
        "Reads during a run",
        f"A run adds {MODELS} models to a database of one night, and to one of {made.calls:,} "
        f"calls. Each time is of the whole command, and the best of {_REPEATS}. No command can "
        f"write a file of over {_LARGEST_FILE_BYTES // 2**20} MB, so a copy would fail it.",
        [
            _ratio("`status`, large against small", large.status, small.status),
            _ratio("A query on one model, large against small", large.query, small.query),
            _ratio("`results` against at rest, small", small.results, small.results_at_rest),
            _ratio("`results` against at rest, large", large.results, large.results_at_rest),
        ],
    )
