"""A small run and a small query cost the same in a large database as in an empty or small one."""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.history import history
from benchmarks.processes import Use, children_cpu_seconds
from benchmarks.server import serve
from benchmarks.setting import QUESTIONS, Failed, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table

_REPEATS = 3
# The run is short, so its peak is too.
_SAMPLE_SECONDS = 0.25
_MOST_FOR_A_RUN, _MOST_FOR_A_READ = 1.5, 2
_READS = [
    ("status",),
    ("results", "--run", "1"),
    *(("sql", f"from {view} where model = 'm03'") for view in ("scores", "win_rates", "grades")),
]


def measure(setting: Setting) -> Table:
    made = history(setting)
    # In turn, because a shared machine's speed drifts.
    runs = [(_run(setting, None), _run(setting, made.large)) for _ in range(_REPEATS)]
    empty, large = (Use(*map(median, zip(*uses, strict=True))) for uses in zip(*runs, strict=True))
    figures = [
        _ratio("The run's CPU", large.all_cpu_seconds, empty.all_cpu_seconds, "s", _MOST_FOR_A_RUN),
        _ratio("Its memory", large.peak_bytes / 1e6, empty.peak_bytes / 1e6, "MB", _MOST_FOR_A_RUN),
    ]
    for words in _READS:
        times = [[_cpu_for(words, db) for db in (made.large, made.small)] for _ in range(_REPEATS)]
        slow, quick = map(median, zip(*times, strict=True))
        figures.append(_ratio(f"`{' '.join(words)}`", slow, quick, "s", _MOST_FOR_A_READ))
    return Table(
        f"History: a database of {made.calls:,} calls",
        "Two new models are graded and paired in it, against the same in an empty database. CPU "
        "and peak PSS are those of the command and all of its descendants. The reads are at rest, "
        f"in CPU time, against a database of one night. Each figure is a median of {_REPEATS}.",
        figures,
    )


def _ratio(what: str, large: float, small: float, unit: str, most: float) -> Figure:
    measured = f"{large / small:.2f} times ({large:,.1f} against {small:,.1f} {unit})"
    return Figure(what, measured, f"at most {most:g} times", large / small <= most)


def _run(setting: Setting, start_from: Path | None) -> Use:
    with serve(setting) as server:
        folder, questions = setting.new_folder("tonight"), setting.scaled(QUESTIONS)
        sweep = Sweep(folder, server, models=2, questions=questions, prefix="new")
        if start_from:
            shutil.copy(start_from, sweep.db)
        with sweep.start(None) as run:
            use = run.measure(_SAMPLE_SECONDS)
        if (billed := server.read()["billed"]) != sweep.calls:
            raise Failed(f"{billed:,} calls were billed, not {sweep.calls:,}")
    if sweep.count("select count(*) from ratings where model like 'new%' and not stale") != 2:
        raise Failed("the run did not leave its models rated")
    sweep.db.unlink()  # Each copy is as large as the history.
    return use


def _cpu_for(words: tuple[str, ...], db: Path) -> float:
    before = children_cpu_seconds()
    command = [sys.executable, "-m", "mtjudge", *words, "--db", str(db)]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        raise Failed(f"`mtjudge {words[0]}` exited {done.returncode}: {done.stderr[-300:]}")
    return children_cpu_seconds() - before
