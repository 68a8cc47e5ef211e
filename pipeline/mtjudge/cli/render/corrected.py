"""Win rates corrected by votes, laid out for people."""

from itertools import groupby
from operator import itemgetter

from mtjudge.api.reading.corrected import remarks_on
from mtjudge.api.rows import Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.display import coverage, number, span

_COLUMNS: list[Column] = [
    ("model", "", itemgetter("model")),
    ("judge alone", "", lambda r: number(r["judge_win_rate"], ".1%")),
    ("corrected", "", lambda r: number(r["win_rate"], ".1%")),
    ("95% interval", "", lambda r: span(r["ci_low"], r["ci_high"], ".1%")),
    ("matches voted", "", lambda r: coverage(r["voted"], r["matches"])),
    ("skipped", "skipped", lambda r: f"{r['skipped']:,}"),
    ("unfilled", "unfilled", lambda r: f"{r['unfilled']:,}"),
    ("more votes to halve", "votes_to_halve", lambda r: number(r["votes_to_halve"], ",")),
]


def print_corrected(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
    else:
        for (bench, judge), group in groupby(rows, itemgetter("bench", "judge")):
            title = f"Win rates on {bench}, judged by {judge} and corrected by random votes"
            print_columns(title, _COLUMNS, own := list(group), form)
            print_paragraph(list(remarks_on(own)), form)
    warn(*dict.fromkeys(note for row in rows for note in row["notes"]))
