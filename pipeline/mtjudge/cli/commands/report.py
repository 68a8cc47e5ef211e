"""The commands that show results in a browser."""

import sys
from pathlib import Path
from typing import Annotated

import mtjudge
from mtjudge.cli.options import Db, flag
from mtjudge.display import counted


def report(
    output: Annotated[Path, flag("--output -o FILE", "Where to write the report.")] = Path(
        "report.html"
    ),
    db: Db = None,
) -> None:
    """Write one HTML file that works offline, and print its path."""
    print(mtjudge.connect(db).report(output))


def serve(
    port: Annotated[
        int, flag("--port N", "The port, on loopback. 0 takes any free one.", min=0, max=65535)
    ] = 0,
    voter: Annotated[
        str, flag("--voter NAME", "The name that your votes are stored under.")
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
