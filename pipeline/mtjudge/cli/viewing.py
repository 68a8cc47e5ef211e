"""The commands that show results in a browser."""

from pathlib import Path
from typing import Annotated

from typer import Option

import mtjudge
from mtjudge.cli.options import Db


def report(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to write it.")
    ] = Path("report.html"),
    db: Db = None,
) -> None:
    """Write one HTML file that works offline, and print its path."""
    print(mtjudge.connect(db).report(output))
