"""The command that reads every score and verdict again."""

from pathlib import Path
from typing import Annotated

import typer

import mtjudge
from mtjudge.cli.options import Db, Exit, Format, FormatFlag
from mtjudge.errors import InputError


def verify(
    database: Annotated[Path | None, typer.Argument(help="The database, as with --db.")] = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Read every score and verdict again from the judge's stored text, and list what differs."""
    from mtjudge.cli.render.verify import print_findings

    if database and db and database.resolve() != db.resolve():
        raise InputError(f"two databases are named, {database} and {db}. Keep one of them.")
    rows = mtjudge.connect(database or db).verify()
    print_findings(rows, form)
    outcomes = {row["outcome"] for row in rows}
    if "differs" in outcomes:
        raise typer.Exit(Exit.GATE_FAILED)
    if "same" not in outcomes:
        raise typer.Exit(Exit.RESULTS_MISSING)
