"""The command that tries each model and judge of a sweep."""

from pathlib import Path
from typing import Annotated

import typer

import mtjudge
from mtjudge.api.streams import stdout_to_stderr
from mtjudge.cli import options
from mtjudge.cli.options import Exit, Format
from mtjudge.cli.signals import leaving_when_interrupted


def doctor(
    sweep: Annotated[Path, typer.Argument(help="The sweep file.")],
    only: options.Only = None,
    skip: options.Skip = None,
    budget: options.Budget = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Make one tiny call to each model and judge, and say what works. Stores nothing."""
    from mtjudge.cli.render.doctor import print_checkups

    with leaving_when_interrupted("Interrupted."), stdout_to_stderr():
        rows = mtjudge.doctor(sweep, db, only=only or (), skip=skip or (), budget_usd=budget)
    print_checkups(rows, form)
    if causes := {row["cause"] for row in rows if not row["works"]}:
        raise typer.Exit(Exit.BUDGET_REACHED if causes == {"budget"} else Exit.ERROR)
