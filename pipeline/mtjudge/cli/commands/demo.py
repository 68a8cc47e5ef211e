"""A whole sweep against the simulator."""

import shlex
import shutil
import sys
from pathlib import Path

import mtjudge
from mtjudge.errors import InputError
from mtjudge.simulator import SimulatedModel, Simulator
from mtjudge.store.copying import log_of
from mtjudge.store.locks import running_process

# Provider/model, its behaviour, and its made-up price for a million tokens in and out.
_CAST = {
    "sim-openai/sim-large": (SimulatedModel(8.2, reasoning_tokens=200), 2.0, 8.0),
    "sim-anthropic/sim-medium": (SimulatedModel(7.0), 1.0, 4.0),
    "sim-gemini/sim-small": (SimulatedModel(5.6), 0.3, 1.2),
    "sim-openai/sim-tiny": (SimulatedModel(3.8), 0.05, 0.2),
    "sim-anthropic/sim-judge": (SimulatedModel(), 2.0, 8.0),
}


def run_demo(db: Path, workers: int | None) -> "mtjudge.Run":
    _clear_away_last_demo(db)
    print("These models and prices are simulated. The questions are real MT-Bench.\n", flush=True)
    *models, judge = _CAST
    behaviours = {id_.partition("/")[2]: model for id_, (model, _, _) in _CAST.items()}
    with Simulator(behaviours) as simulator:
        sweep = mtjudge.Sweep(
            models=models,
            judges=[judge],
            modes=["single", "pairwise-all"],
            providers=simulator.providers(),
            prices={id_: {"input": in_, "output": out} for id_, (_, in_, out) in _CAST.items()},
        )
        return mtjudge.run(sweep, db, workers=workers)


def _clear_away_last_demo(db: Path) -> None:
    if not db.is_file() or not db.stat().st_size:
        return
    callers = mtjudge.connect(db).sql(
        "select definition ->> 'model' as id from (from models union all from judges)"
    )
    if running_process(db) is not None or any(row["id"] not in _CAST for row in callers):
        raise InputError(
            f"{db}: is in use, or holds results of yours. Name another file with --db."
        )
    db.unlink()
    log_of(db).unlink(missing_ok=True)


def print_next_steps(db: Path) -> None:
    beside_python = Path(sys.executable).with_name("mtjudge")
    program = "mtjudge"
    if not shutil.which(program) and beside_python.is_relative_to(Path.cwd()):
        program = str(beside_python.relative_to(Path.cwd()))
    query = "select model, opponent, win_rate, matches from head_to_head order by all"
    print("\nThe models were simulated, and nothing was spent. Try:")
    for words in (["sql", query], ["results", "--by", "turn"], ["show", "101", "sim-small"]):
        print(" ", shlex.join([program, *words, "--db", str(db)]))
    report = mtjudge.connect(db).report(db.with_suffix(".html"))
    print(f"\nOpen the report in a browser:\n  {report}")
