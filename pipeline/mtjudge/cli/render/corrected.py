"""Win rates corrected by votes, laid out for people."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.display import counted, coverage, number, span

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
            print_paragraph(list(_remarks(own)), form)
    warn(*dict.fromkeys(note for row in rows for note in row["notes"]))


def _remarks(rows: Sequence[Row]) -> Iterator[str]:
    shown = [row for row in rows if row["win_rate"] is not None]
    needed = [row["votes_to_halve"] for row in shown if row["votes_to_halve"]]
    if needed:
        which = "the intervals" if len(needed) == len(shown) else f"{len(needed)} of the intervals"
        yield f"About {max(needed):,} more votes, on all models together, would halve {which}."
    if stuck := [row for row in shown if not row["votes_to_halve"]]:
        left = max(row["narrowest"] for row in stuck)
        voted = sum(row["voted"] for row in stuck) == sum(row["matches"] for row in stuck)
        now = "every match has a vote"
        later = f"a vote on every match would leave up to {left:.0%} of the interval"
        yield (
            f"For {counted(len(stuck), 'model')}, {now if voted else later}. Halving the "
            "width takes about four times the questions, and "
            f"{4 * stuck[0]['all_voted']:,} votes drawn afresh."
        )
    if len(shown) < len(rows):
        yield "A model needs votes on at least ten questions before it gets a figure."
    if any(row["skipped"] or row["unfilled"] for row in rows):
        yield "The figures hold only if the ballots that got no vote are like the others."
