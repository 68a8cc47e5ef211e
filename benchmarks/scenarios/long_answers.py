"""Memory where each answer is a megabyte long, and a judge's prompt up to four."""

from dataclasses import replace

from benchmarks.server import serve
from benchmarks.setting import SIMULATOR, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table, exactly

_MODELS, _QUESTIONS = 3, 20
_WORDINESS = 840
_SAMPLE_SECONDS = 0.2


def measure(setting: Setting) -> Table:
    questions = setting.scaled(_QUESTIONS)
    with serve(replace(setting, server=SIMULATOR), f"--wordiness {_WORDINESS}") as server:
        folder = setting.new_folder("long-answers")
        sweep = Sweep(folder, server, models=_MODELS, questions=questions, cap=1_000_000)
        with sweep.start(setting.workers) as run:
            peak = run.measure(_SAMPLE_SECONDS).peak_bytes
    size = sweep.count("select avg(strlen(text)) from answers")
    return Table(
        f"Long answers: {2 * questions * _MODELS} of {size / 1e6:.1f} MB each",
        f"{_MODELS} models, graded and in all pairs, against the simulator.",
        [
            exactly("Results that are ok", sweep.ok_results(), sweep.calls),
            Figure("Peak memory", f"{peak / 1e6:,.0f} MB", "under 1,000 MB", peak < 1e9),
        ],
    )
