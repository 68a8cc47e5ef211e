"""The commands for a first try: `demo`, `init` and `simulate`."""

import shlex
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from mtjudge.cli.options import WORKERS, Format, FormatFlag, Port, exit_if_missing, flag
from mtjudge.cli.signals import leaving_when_interrupted
from mtjudge.display import SIMULATOR_PORT


def demo(
    db: Annotated[Path, flag("--db PATH", "The demo's database.")] = Path("demo.duckdb"),
    workers: Annotated[int, flag("--workers N", WORKERS)] = 2,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Run MT-Bench against simulated models. Needs no key."""
    from mtjudge.cli.render.summary import describe_next, print_summary
    from mtjudge.cli.starter import delete_last_demo, run_demo

    delete_last_demo(db)
    say = partial(print, flush=True, file=sys.stdout if form is Format.TABLE else sys.stderr)
    say("These models and prices are simulated. The questions are real MT-Bench.\n")
    with leaving_when_interrupted():
        finished, report = run_demo(db, workers)
    print_summary(finished, form)
    exit_if_missing(finished.outcome)
    commands = {
        ("results",): "Win rates, ratings and scores in full",
        ("show", "101", "sim-small"): "One conversation, and its grades",
        ("sql", "from head_to_head"): "Any view, in SQL",
    }
    shown = {shlex.join([_program(), *c, "--db", str(db)]): why for c, why in commands.items()}
    say(f"The models were simulated, and nothing was spent.\n\n{describe_next(shown)}")
    say(f"Or open the report in a browser:\n  {report}")


def _program() -> str:
    """Return how to call mtjudge from here, where its environment may not be activated."""
    beside_python = Path(sys.executable).with_name("mtjudge")
    if not shutil.which("mtjudge") and beside_python.is_relative_to(Path.cwd()):
        return str(beside_python.relative_to(Path.cwd()))
    return "mtjudge"


def init(
    path: Annotated[Path, Argument(help="Where to write the sweep file.")] = Path("sweep.yaml"),
) -> None:
    """Write a commented sweep file to start from, and beside it a JSON Schema for editors."""
    from mtjudge.cli.starter import write_starter

    schema = write_starter(path)
    typer.echo(
        f"Wrote {path}, and {schema} for your editor.\n"
        f"Name your models in it, then: {shlex.join(['mtjudge', 'plan', str(path)])}",
        err=True,
    )


def simulate(port: Port = SIMULATOR_PORT) -> None:
    """Serve simulated models until Ctrl-C, to try a sweep with no key and no cost."""
    from mtjudge.cli.starter import serve_simulator

    def announce(url: str) -> None:
        print(url, flush=True)
        elsewhere = "" if port == SIMULATOR_PORT else f"Set SIMULATOR_BASE_URL={url} for the run.\n"
        typer.echo(
            "In a sweep, name the models simulator/large, simulator/medium, simulator/small or\n"
            "simulator/tiny, and the judge simulator/judge. A second can be simulator/judge2.\n"
            f"{elsewhere}Ctrl-C stops the simulator.",
            err=True,
        )

    serve_simulator(port, announce)
