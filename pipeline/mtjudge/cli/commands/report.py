"""The commands that show results in a browser."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import mtjudge
from mtjudge.cli.options import Db
from mtjudge.display import counted


def report(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to write the report.")
    ] = Path("report.html"),
    db: Db = None,
) -> None:
    """Write one HTML file that works offline, and print its path."""
    print(mtjudge.connect(db).report(output))


def serve(
    port: Annotated[
        int,
        Option(metavar="N", min=0, max=65535, help="The port, on loopback. 0 takes any free one."),
    ] = 0,
    voter: Annotated[
        str, Option(metavar="NAME", help="The name that your votes are stored under.")
    ] = "me",
    db: Db = None,
) -> None:
    """Show the whole database in a browser, live, with a SQL box and blind voting."""
    from mtjudge.api.reporting import figures
    from mtjudge.report import server

    def announce(address: str) -> None:
        print(address, flush=True)
        print("Open that address. Ctrl-C stops the server.", file=sys.stderr)

    if waiting := server.serve(mtjudge.connect(db).path, figures, port, voter, announce):
        print(
            f"The database is in use, so it does not have {counted(waiting, 'vote')} yet. "
            "Nothing is lost: the next `mtjudge serve` stores what is waiting.",
            file=sys.stderr,
        )
