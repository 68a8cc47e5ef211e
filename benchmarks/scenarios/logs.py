"""The cost of grading a log, which must follow the number of its conversations."""

import json
from collections.abc import Iterator

from benchmarks.processes import children_cpu_seconds
from benchmarks.server import Server, serve
from benchmarks.setting import Failed, Setting
from benchmarks.sweep import Sweep
from benchmarks.tables import Figure, Table

_FEW, _TIMES, _MOST_TIMES_THE_CPU = 20_000, 10, 12
_IN_A_FILE = 10_000
_ONLY_FOR_A_BENCH = dict.fromkeys(["models", "questions", "modes"])


def measure(setting: Setting) -> Table:
    few = setting.scaled(_FEW)
    with serve(setting) as server:
        small, large = (_cpu_seconds(setting, server, n) for n in (few, few * _TIMES))
    return Table(
        "Logs",
        "Half of the conversations have two replies, and a third have no id. The CPU is that of "
        "the command, which makes its calls without Ray.",
        [
            Figure(
                f"{step} {few * _TIMES:,} conversations, against {few:,}",
                f"{large[step] / seconds:.1f} ({large[step]:.1f} s against {seconds:.1f} s)",
                f"{_MOST_TIMES_THE_CPU} or less",
                large[step] <= _MOST_TIMES_THE_CPU * seconds,
            )
            for step, seconds in small.items()
        ],
    )


def _cpu_seconds(setting: Setting, server: Server, conversations: int) -> dict[str, float]:
    folder = setting.new_folder("logs")
    sweep = Sweep(folder, server, models=1, questions=1)
    keys = json.loads((file := folder / "sweep.yaml").read_text()) | _ONLY_FOR_A_BENCH
    file.write_text(json.dumps(keys | {"conversations": "day-*.jsonl"}))
    for start in range(0, conversations, _IN_A_FILE):
        numbers = range(start, min(start + _IN_A_FILE, conversations))
        (folder / f"day-{start:07}.jsonl").write_text("".join(_lines(numbers)))
    seconds = {}
    for step in ("Grading", "Finding nothing new in"):
        before = children_cpu_seconds()
        with sweep.start(workers=0) as run:
            run.finish((0,))
        seconds[step] = children_cpu_seconds() - before
    replies = conversations + conversations // 2
    if (graded := sweep.count("select count(score) from grades")) != replies:
        raise Failed(f"{graded:,} of {replies:,} replies were graded")
    return seconds


def _lines(numbers: range) -> Iterator[str]:
    for n in numbers:
        said = [("system", "You are the support assistant of a shop. " * 10)]
        for turn in range(1 + n % 2):
            said.append(("user", f"Where is order {n}, part {turn}?"))
            said.append(("assistant", f"Part {turn} of order {n} has left the warehouse. " * 5))
        row = {
            "id": f"c{n}" if n % 3 else None,
            "model": f"bot-{n % 2}",
            "timestamp": 1_790_000_000 + 8 * n,
            "plan": ("free", "pro", "team")[n % 3],
            "messages": [{"role": role, "content": text} for role, text in said],
        }
        yield json.dumps(row) + "\n"
