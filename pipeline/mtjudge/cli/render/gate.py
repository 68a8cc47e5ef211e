"""The end of `gate` and of `accept`."""

from mtjudge.api.gate.run import Gated
from mtjudge.api.rows import Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import print_rows, print_text, warn
from mtjudge.cli.render.summary import describe_missing


def print_gate(gated: Gated, form: Format) -> None:
    if not gated.run.complete:
        warn(*describe_missing(gated.run.status), "")
    if form in FOR_PROGRAMS:
        print_rows(gated.rows.columns, gated.rows, form)
        warn(gated.text().rstrip())
    elif form is Format.LATEX:
        print_text(gated.text().rstrip(), form)
        print_rows(gated.rows.columns, gated.rows, form)
    else:
        print((gated.comment() if form is Format.MARKDOWN else gated.text()).rstrip())


def print_accepted(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    for row in rows:
        print_text(
            f"{row['accepted_by']} accepted {row['results']} on {row['bench']}. "
            f"The gate now holds {row['model']} against these results.",
            form,
        )
