"""One call in five fails, on all three protocols."""

from benchmarks.server import serve
from benchmarks.setting import QUESTIONS, Setting
from benchmarks.sweep import ENDED, PROTOCOLS, Sweep
from benchmarks.tables import Figure, Table, exactly

_FLAGS = "--faults 0.2 --latency 0.05"


def measure(setting: Setting) -> Table:
    with serve(setting, _FLAGS) as server:
        sweep = Sweep(
            setting.new_folder("faults"),
            server,
            models=len(PROTOCOLS),
            questions=setting.scaled(QUESTIONS),
            protocols=PROTOCOLS,
        )
        with sweep.start(workers=2) as run:
            run.finish(ENDED)
        ledger = server.read()
    return Table(
        f"Faults: `{_FLAGS}`",
        f"One run of {sweep.calls:,} calls, with a model on each of the three protocols.",
        [
            exactly("Results that are ok", sweep.ok_results(), sweep.calls),
            exactly("Calls billed", ledger["billed"], sweep.calls),
            exactly("Calls billed twice", ledger["billed_twice"], 0),
            Figure("Faults met", f"{ledger['faults']:,}"),
            Figure("The whole command", f"{run.seconds:.1f} s"),
        ],
    )
