"""The cost of `plan`, where the calls grow with the square of the models."""

from statistics import median

from benchmarks.processes import children_cpu_seconds
from benchmarks.server import Server, serve
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table

_FEW, _MANY = 6, 60
_REPEATS = 3


def measure(setting: Setting) -> Table:
    with serve(setting) as server:
        few, many = (_cpu_seconds(setting, server, models) for models in (_FEW, _MANY))
    return Table(
        "Planning",
        f"Models are graded and in all pairs. The CPU of the command is a median of {_REPEATS}.",
        [
            Figure(
                f"`plan` for {_MANY} models, against {_FEW}",
                f"{many / few:.2f} ({many:.1f} s against {few:.1f} s)",
                "3 or less",
                many <= 3 * few,
            )
        ],
    )


def _cpu_seconds(setting: Setting, server: Server, models: int) -> float:
    questions = setting.scaled(QUESTIONS)
    sweep = Sweep(setting.new_folder("plan"), server, models=models, questions=questions)

    def once() -> float:
        before = children_cpu_seconds()
        sweep.seconds_for("plan", "sweep.yaml")
        return children_cpu_seconds() - before

    return median(once() for _ in range(_REPEATS))
