"""What a newcomer starts from: a sweep file to edit, simulated models, and the demo."""

import json
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

from mtjudge.api.database import Database
from mtjudge.api.running import Run, run
from mtjudge.config.json_schema import sweep_schema
from mtjudge.config.sweep import Sweep
from mtjudge.errors import Error, InputError
from mtjudge.simulator import SimulatedModel, Simulator
from mtjudge.simulator.models import SIZES, habits_of, memorised_by, quality_of
from mtjudge.store.files import log_of
from mtjudge.store.locks import running_process
from mtjudge.store.reader import reading

SCHEMA_FILE = "sweep.schema.json"
# Each provider/model, its behaviour, and its made-up price for a million tokens in and out.
_DEMO_MODELS = {
    "sim-openai/sim-large": (SimulatedModel(SIZES["large"], reasoning_tokens=200), 2.0, 8.0),
    "sim-anthropic/sim-medium": (SimulatedModel(SIZES["medium"]), 1.0, 4.0),
    "sim-gemini/sim-small": (SimulatedModel(SIZES["small"]), 0.3, 1.2),
    "sim-openai/sim-tiny": (SimulatedModel(SIZES["tiny"]), 0.05, 0.2),
    "sim-anthropic/sim-judge": (SimulatedModel(), 2.0, 8.0),
}


def write_starter(path: Path) -> Path:
    """Write a new sweep file and its JSON Schema, and return the schema's path."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(f"# yaml-language-server: $schema={SCHEMA_FILE}\n")
            file.write(files("mtjudge.cli").joinpath("starter.yaml").read_text("utf-8"))
    except FileExistsError:
        raise InputError(f"{path}: exists already. Edit it, or name another file.") from None
    schema = path.with_name(SCHEMA_FILE)
    schema.write_text(json.dumps(sweep_schema(), indent=2) + "\n", "utf-8")
    return schema


def serve_simulator(port: int, announce: Callable[[str], None]) -> None:
    """Serve a model under every name until interrupted. A request always gets the same reply."""
    simulator = Simulator({}, port=port, history=False)
    simulator.unlisted = cache(
        lambda name: SimulatedModel(
            quality_of(name), memorised=memorised_by(name), **habits_of(name)
        )
    )
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(simulator)
        except OSError:
            raise Error(
                f"port {port} is in use, or not allowed. If a simulator is running there, use it. "
                "Otherwise choose another port with --port."
            ) from None
        announce(f"{simulator.url}/v1")
        threading.Event().wait()


def run_demo(db: Path, workers: int) -> tuple[Run, Path]:
    """Run the demo into a new database, and return the run and the path of its report."""
    *models, judge = _DEMO_MODELS
    behaviours = {id_.partition("/")[2]: model for id_, (model, _, _) in _DEMO_MODELS.items()}
    with Simulator(behaviours) as simulator:
        sweep = Sweep(
            models=models,
            judges=[judge],
            modes=["single", "pairwise-all"],
            providers=simulator.providers(),
            prices={id_: {"input": i, "output": o} for id_, (_, i, o) in _DEMO_MODELS.items()},
        )
        finished = run(sweep, db, workers=workers)
    return finished, Database(db).report(db.with_suffix(".html"))


def delete_last_demo(db: Path) -> None:
    """Delete the database if an earlier demo made it, and refuse any other."""
    if not db.is_file() or not db.stat().st_size:
        return
    with reading(db) as reader:
        stored = reader.versions().by_id.values()
    models = {getattr(v.definition, "model", None) for v in stored if v.kind != "bench"}
    if running_process(db) is not None or not models <= _DEMO_MODELS.keys():
        raise InputError(
            f"{db}: is in use, or holds results of yours. Name another file with --db."
        )
    db.unlink()
    log_of(db).unlink(missing_ok=True)
