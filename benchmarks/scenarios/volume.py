"""Speed and memory where nothing holds mtjudge back, and the use of the database afterwards."""

from dataclasses import dataclass
from statistics import mean, median

from benchmarks.bare_client import IN_FLIGHT, bare_rate
from benchmarks.server import serve
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table, exactly

_MODELS = 36
_BARE_CALLS = 30_000
# Reading PSS walks page tables, which takes time from the run.
_SAMPLE_SECONDS = 1
_REPEATS = 3
_WIN_RATES = "select * from win_rates"


@dataclass(frozen=True)
class Run:
    sweep: Sweep
    seconds: float
    busy_seconds: float
    peak_bytes: int
    billed: int
    idle_seconds: float
    """A further run, which has nothing to do, takes this long."""


def measure(setting: Setting) -> Table:
    questions = setting.scaled(QUESTIONS)
    small = _run(setting, max(1, round(questions / 10)), repeats=1)
    # Before and after, because a shared machine's speed drifts.
    bare = [bare_rate(setting, setting.scaled(_BARE_CALLS, least=2000))]
    full = _run(setting, questions, _REPEATS)
    bare.append(bare_rate(setting, setting.scaled(_BARE_CALLS, least=2000)))
    calls = full.sweep.calls
    query = median(full.sweep.seconds_for("sql", _WIN_RATES) for _ in range(_REPEATS))
    ratio, growth = calls / full.seconds / mean(bare), full.peak_bytes / small.peak_bytes

    def speed(calls: int, seconds: float) -> str:
        return f"{calls / seconds / mean(bare):.2f} ({calls / seconds:,.0f}/s, {seconds:.1f} s)"

    return Table(
        f"Volume: {calls:,} calls, no latency, no limits",
        f"{_MODELS} models, graded and in all pairs. The bare client keeps {IN_FLIGHT} calls in "
        "flight and stores nothing. Memory is the PSS of the driver and all of its descendants, "
        f"read every {_SAMPLE_SECONDS} s. The times of short commands are medians of {_REPEATS}, "
        "start-up included.",
        [
            exactly("Results that are ok", full.sweep.ok_results(), calls),
            exactly("Calls billed, the runs with nothing to do included", full.billed, calls),
            Figure("The bare client, before and after", " and ".join(f"{r:,.0f}/s" for r in bare)),
            Figure(
                "Rate as a share of that, over the whole command",
                speed(calls, full.seconds),
                "0.5 or more",
                ratio >= 0.5,
            ),
            Figure("The same, from first request to last reply", speed(calls, full.busy_seconds)),
            Figure(
                f"The same, over the whole command for {small.sweep.calls:,} calls",
                speed(small.sweep.calls, small.seconds),
            ),
            Figure(
                "Peak memory",
                f"{full.peak_bytes / 1e6:,.0f} MB",
                "under 1,500 MB",
                full.peak_bytes < 1.5e9,
            ),
            Figure(
                f"As a multiple of that for {small.sweep.calls:,} calls",
                f"{growth:.2f} (of {small.peak_bytes / 1e6:,.0f} MB)",
                "under 1.5",
                growth < 1.5,
            ),
            Figure(
                "A run with nothing to do",
                f"{full.idle_seconds:.2f} s",
                "under 5 s",
                full.idle_seconds < 5,
            ),
            Figure(f'`mtjudge sql "{_WIN_RATES}"`', f"{query:.2f} s", "under 1.5 s", query < 1.5),
            Figure("The database", f"{full.sweep.db.stat().st_size / 1e6:,.0f} MB"),
        ],
    )


def _run(setting: Setting, questions: int, repeats: int) -> Run:
    with serve(setting) as server:
        sweep = Sweep(setting.new_folder("volume"), server, models=_MODELS, questions=questions)
        samples: list[int] = []
        with sweep.start(setting.workers) as run:
            while run.watch(lambda: run.seconds >= len(samples) * _SAMPLE_SECONDS):
                samples.append(sum(process.pss_bytes for process in run.descendants()))
            run.finish()
        busy_seconds = server.read().busy_seconds
        idle = median(sweep.seconds_for("run", "sweep.yaml") for _ in range(repeats))
        return Run(sweep, run.seconds, busy_seconds, max(samples), server.read()["billed"], idle)
