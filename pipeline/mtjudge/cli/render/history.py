"""The scores of a model's measurements, laid out for people."""

from itertools import groupby
from operator import itemgetter

from mtjudge.api.rows import Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_rows, warn
from mtjudge.display import coverage, interval, number

_COLUMNS: list[Column] = [
    ("model", "", itemgetter("model")),
    ("measured at (UTC)", "", lambda r: f"{r['measured_at']:%Y-%m-%d %H:%M}"),
    ("measurement", "measurement", lambda r: r["measurement"] or "-"),
    ("score", "", lambda r: number(r["score"], ".2f")),
    ("95% interval", "", lambda r: interval(r, ".2f")),
    ("graded", "", lambda r: coverage(r["graded"], r["expected"])),
    ("label", "", itemgetter("label")),
    ("accepted", "is_accepted", lambda r: "yes" * r["is_accepted"]),
]


def print_history(rows: Rows, form: Format, has_others: bool) -> None:
    """`has_others` says that earlier versions of the judges or benches have a history."""
    if has_others:
        warn("Only earlier versions of the judges or benches have grades. Add --all-versions.")
    elif not rows:
        warn("A history lists grades, and matches give none. Run a sweep in the mode 'single'.")
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    for (bench, judge), group in groupby(rows, itemgetter("bench", "judge")):
        first, *_ = own = list(group)
        scale = f"from {first['scale_min']:g} to {first['scale_max']:g}"
        print_columns(
            f"Scores over time on {bench}, judged by {judge}, {scale}", _COLUMNS, own, form
        )
