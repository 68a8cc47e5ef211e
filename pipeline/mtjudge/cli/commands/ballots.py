"""The command `ballots`."""

import shlex
from pathlib import Path
from typing import Annotated

import mtjudge
from mtjudge.cli.options import FOR_PROGRAMS, Bench, Db, Format, FormatFlag, flag
from mtjudge.display import counted


def ballots(
    count: Annotated[int, flag("--number -n N", "How many ballots to draw.", min=1)] = 200,
    output: Annotated[
        Path, flag("--output -o FILE", "The sheet to write, as .xlsx or .csv.")
    ] = Path("ballots.xlsx"),
    bench: Bench = None,
    judge: Annotated[
        str | None, flag("--judge NAME", "Draw only from this judge's matches.")
    ] = None,
    db: Db = None,
    form: FormatFlag = Format.TABLE,
) -> None:
    """Write a blind, random sheet of pairs for people to vote on. `import` takes it back."""
    from mtjudge.cli.render.formats import print_rows, print_text

    rows = mtjudge.connect(db).ballots(output, n=count, bench=bench, judge=judge)
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    [row] = rows
    drawn = f"drawn at random from {counted(row['drawn_from'], 'pair')} of answers"
    print_text(f"{output}: {counted(row['ballots'], 'ballot')}, {drawn}.", form)
    if row["names_hidden"]:
        print_text(f"A model's name is hidden in {row['names_hidden']:,} of them.", form)
    if not row["corrects_win_rates"]:
        why = "no judge has played matches yet, or some lack their stored answers"
        print_text(f"As things stand, these votes will correct no win rate: {why}.", form)
    print_text("Voters write A, B, tie or skip under 'winner', and their name under 'voter'.", form)
    again = ["mtjudge", "import", str(output), *(["--db", str(db)] if db else [])]
    print_text(f"Then run: {shlex.join(again)}", form)
