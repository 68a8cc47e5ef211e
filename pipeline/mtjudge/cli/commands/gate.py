"""The commands that hold models against a standard, and that set it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

import mtjudge
from mtjudge.api.gate.outputs import is_verdict
from mtjudge.api.streams import stdout_to_stderr
from mtjudge.cli import options
from mtjudge.cli.options import Format, flag
from mtjudge.cli.signals import leaving_when_interrupted
from mtjudge.display import ASK_ABOVE_USD
from mtjudge.errors import InputError

_INPUTS = (".duckdb", ".yaml", ".yml")


def gate(
    sweep: Annotated[Path, Argument(help="The sweep file.")],
    base: Annotated[
        Path | None, flag("--base FILE", "Hold the models against this other sweep file's.")
    ] = None,
    base_ref: Annotated[
        str | None,
        flag("--base-ref GIT_REF", "Hold the models against the sweep and its files at a commit."),
    ] = None,
    comment: Annotated[
        Path | None, flag("--comment FILE", "Write Markdown for a pull request.")
    ] = None,
    junit: Annotated[Path | None, flag("--junit FILE", "Write JUnit XML.")] = None,
    allow_inconclusive: Annotated[
        bool, flag("--allow-inconclusive", "Exit 0, and not 101, if the verdict is inconclusive.")
    ] = False,
    fresh: options.Fresh = None,
    only: options.Only = None,
    skip: options.Skip = None,
    budget: options.Budget = None,
    yes: options.Yes = False,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Run a sweep, and hold each model against its accepted results. Exit 100 if one is worse."""
    from mtjudge.cli.render.gate import print_gate

    taken = [sweep, base, mtjudge.connect(db).path]
    for file in filter(None, (comment, junit)):
        _clear(file, taken)
        taken.append(file)
    with leaving_when_interrupted(), stdout_to_stderr():
        gated = mtjudge.gate(
            sweep,
            db,
            base=base,
            base_ref=base_ref,
            fresh=fresh,
            only=only or (),
            skip=skip or (),
            workers=workers,
            ray_address=ray_address,
            budget_usd=budget,
            ask_above_usd=None if yes else ASK_ABOVE_USD,
        )
    for output, contents in ((comment, gated.comment), (junit, gated.junit)):
        if output:
            _check_is_ours(output)  # The run may have made it, as it does its log.
            output.write_text(contents(), encoding="utf-8")
    print_gate(gated, form)
    raise typer.Exit(gated.exit_status(allow_inconclusive))


def _clear(file: Path, taken: list[Path | None]) -> None:
    """Make sure that a file can be written, and that no earlier verdict outlives an error."""
    if file.suffix in _INPUTS or file.resolve() in (each.resolve() for each in taken if each):
        raise InputError(f"{file}: is a sweep, a database or the other output. Name another file.")
    try:
        _check_is_ours(file)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"")
        if file.is_file() and not file.is_symlink():
            file.unlink()
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}. Name another.") from None


def _check_is_ours(file: Path) -> None:
    if file.is_file() and file.stat().st_size and not is_verdict(file):
        raise InputError(
            f"{file}: exists, and is not an earlier comment or JUnit file of the gate's. "
            "Name another file, or remove this one."
        )


def accept(
    model: Annotated[str, Argument(help="The model: NAME, NAME@vN or NAME@vN#M.")],
    note: Annotated[str | None, flag("--note TEXT", "Why these results are accepted.")] = None,
    by: Annotated[
        str | None, flag("--by NAME", "Who accepts them. Default: your login name.")
    ] = None,
    bench: options.Bench = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Pin a model's current results as the ones that `gate` holds it against."""
    from mtjudge.cli.render.gate import print_accepted

    print_accepted(mtjudge.connect(db).accept(model, bench=bench, note=note, by=by), form)
