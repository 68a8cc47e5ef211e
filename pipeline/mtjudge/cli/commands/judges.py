"""The command that says whether a new judge is as good as the old."""

from typing import Annotated

from typer import Argument

import mtjudge
from mtjudge.cli import options
from mtjudge.cli.commands.compare import Basis
from mtjudge.cli.options import Format, flag
from mtjudge.display import JUDGE_MARGIN


def compare_judges(
    judges: Annotated[
        list[str],
        Argument(metavar="JUDGE...", help="The judge that you use, then one or more new ones."),
    ],
    against: Annotated[
        list[str] | None,
        flag("--against VOTERS...", "Only the votes of these voters or groups. Default: all."),
    ] = None,
    margin: Annotated[
        float,
        flag("--margin SHARE", "A judge is as good if it is surely less than this much worse."),
    ] = JUDGE_MARGIN,
    on: Annotated[
        Basis | None, flag("--on", "What to hold to the votes. Default: matches, if there are any.")
    ] = None,
    bench: options.Bench = None,
    db: options.Db = None,
    form: options.FormatFlag = Format.TABLE,
) -> None:
    """Say whether a new judge is as good as the first, by votes, qualification and bias."""
    from mtjudge.cli.render.judges import print_judges

    rows = mtjudge.connect(db).compare_judges(
        *judges, against=against or (), margin=margin, on=on, bench=bench
    )
    print_judges(rows, form)
