"""Speed and memory where nothing holds mtjudge back, and the use of the database afterwards."""

from dataclasses import dataclass
from functools import cache
from statistics import mean, median

from benchmarks.bare_client import IN_FLIGHT, bare_speed
from benchmarks.processes import SAMPLE_SECONDS, Use
from benchmarks.server import serve
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table, exactly

_MODELS, _MODELS_FOR_TWO_MILLION = 36, 112
_BARE_CALLS = 30_000
_REPEATS = 3
_WIN_RATES = "select * from win_rates"


@dataclass(frozen=True)
class Run:
    sweep: Sweep
    seconds: float
    busy_seconds: float
    use: Use
    billed: int
    idle_seconds: float
    """A further run, which has nothing to do, takes this long."""


def measure(setting: Setting) -> Table:
    questions = setting.scaled(QUESTIONS)
    small = _run(setting, max(1, round(questions / 10)), _MODELS)
    # Before and after, because a shared machine's speed drifts.
    before = bare_speed(setting, setting.scaled(_BARE_CALLS, least=2000))
    full = _run(setting, questions, _MODELS)
    after = bare_speed(setting, setting.scaled(_BARE_CALLS, least=2000))
    bare, bare_cpu = (before.rate, after.rate), mean([before.cpu_for_a_call, after.cpu_for_a_call])
    calls = full.sweep.calls
    cpu = full.use.own_cpu_seconds / calls
    query = median(full.sweep.seconds_for("sql", _WIN_RATES) for _ in range(_REPEATS))
    ratio, growth = calls / full.seconds / mean(bare), full.use.peak_bytes / small.use.peak_bytes

    def speed(calls: int, seconds: float) -> str:
        return f"{calls / seconds / mean(bare):.2f} ({calls / seconds:,.0f}/s, {seconds:.1f} s)"

    return Table(
        f"Volume: {calls:,} calls, no latency, no limits",
        f"{_MODELS} models, graded and in all pairs. The bare client keeps {IN_FLIGHT} calls in "
        "flight and stores nothing. Memory is the PSS of the driver and all of its descendants, "
        f"read every {SAMPLE_SECONDS} s. The times of short commands are medians of {_REPEATS}, "
        "start-up included.",
        [
            exactly("Results that are ok", full.sweep.ok_results(), calls),
            exactly("Calls billed, the runs with nothing to do included", full.billed, calls),
            Figure("The bare client, before and after", " and ".join(f"{r:,.0f}/s" for r in bare)),
            Figure(
                "Rate as a share of that, over the whole command",
                speed(calls, full.seconds),
                "0.6 or more",
                ratio >= 0.6,
            ),
            Figure("The same, from first request to last reply", speed(calls, full.busy_seconds)),
            Figure(
                f"The same, over the whole command for {small.sweep.calls:,} calls",
                speed(small.sweep.calls, small.seconds),
            ),
            Figure(
                "The driver's CPU for a call, over the whole command, against the bare client's",
                f"{cpu / bare_cpu:.2f} ({1e3 * cpu:.2f} ms against {1e3 * bare_cpu:.2f} ms)",
                "0.4 or less",
                cpu <= 0.4 * bare_cpu,
            ),
            Figure(
                "Peak memory",
                f"{full.use.peak_bytes / 1e6:,.0f} MB",
                "under 1,500 MB",
                full.use.peak_bytes < 1.5e9,
            ),
            Figure(
                f"As a multiple of that for {small.sweep.calls:,} calls",
                f"{growth:.2f} (of {small.use.peak_bytes / 1e6:,.0f} MB)",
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


def measure_two_million(setting: Setting) -> Table:
    questions = setting.scaled(QUESTIONS)
    usual, large = (_run(setting, questions, n) for n in (_MODELS, _MODELS_FOR_TWO_MILLION))
    calls, growth = large.sweep.calls, large.use.peak_bytes / usual.use.peak_bytes
    return Table(
        f"Memory: {calls:,} calls in one sweep",
        f"As under Volume, with {_MODELS_FOR_TWO_MILLION} models.",
        [
            exactly("Results that are ok", large.sweep.ok_results(), calls),
            exactly("Calls billed", large.billed, calls),
            Figure(
                f"Peak memory, as a multiple of that for {usual.sweep.calls:,} calls",
                f"{growth:.2f} ({large.use.peak_bytes / 1e6:,.0f} MB)",
                "1.25 or less",
                growth <= 1.25,
            ),
            Figure("Rate", f"{calls / large.seconds:,.0f}/s ({large.seconds:,.0f} s)"),
            Figure("A run with nothing to do", f"{large.idle_seconds:.2f} s"),
        ],
    )


@cache
def _run(setting: Setting, questions: int, models: int) -> Run:
    with serve(setting) as server:
        sweep = Sweep(setting.new_folder("volume"), server, models=models, questions=questions)
        with sweep.start(setting.workers) as run:
            use = run.measure()
        busy_seconds = server.read().busy_seconds
        idle = median(sweep.seconds_for("run", "sweep.yaml") for _ in range(_REPEATS))
        return Run(sweep, run.seconds, busy_seconds, use, server.read()["billed"], idle)
