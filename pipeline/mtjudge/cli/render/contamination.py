"""The contamination probe and its plan, laid out for people."""

from collections.abc import Iterator
from itertools import groupby

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render import plan
from mtjudge.cli.render.formats import Column, print_columns, print_rows, print_text, warn
from mtjudge.display import counted, coverage, interval, number
from mtjudge.errors import some
from mtjudge.planning.estimate import Estimate, describe

_COLUMNS: list[Column] = [
    ("model", "", lambda r: r["model"] + " (control)" * r["is_control"]),
    ("original", "", lambda r: number(r["original"], ".2f")),
    ("reworded", "", lambda r: number(r["reworded"], ".2f")),
    ("gap", "", lambda r: number(r["gap"], "+.2f")),
    ("95% interval", "", lambda r: interval(r, "+.2f", "gap")),
    ("excess", "compared", lambda r: number(r["excess"], "+.2f")),
    ("95% interval", "compared", lambda r: interval(r, "+.2f", questions="compared")),
    ("flagged", "", lambda r: {True: "yes", False: "no", None: "-"}[r["flagged"]]),
    ("could find", "compared", lambda r: number(r["detectable"], ".2f")),
    ("questions", "", lambda r: coverage(r["compared"] or r["questions"], r["expected"])),
]
_DISCARDED = {
    "near_copies": "too near the original",
    "changed": "changed in meaning",
    "unusable": "with an unusable reply",
    "pending": "still to be reworded or checked",
}
_KEY = (
    "The excess is a model's gap less the controls'. One as large as 'could find' would be flagged "
    "four times in five, and a smaller one may well be missed."
)
_LIMITS = (
    "A flag shows that a score depends on the wording. It cannot prove what a model was trained "
    "on, and no flag clears a model: it may know the rewordings too, or the controls the questions."
)


def print_contamination(rows: Rows, form: Format) -> None:
    if form not in FOR_PROGRAMS:
        for judge, own in groupby(rows, lambda row: row["judge"]):
            title = f"The effect of rewording on {rows[0]['bench']}, judged by {judge}"
            print_columns(title, _COLUMNS, [*own], form)
    _close(rows, [*_notes(rows)], form)


def print_stages(rows: Rows, form: Format) -> None:
    if form not in FOR_PROGRAMS:
        stage: Column = "stage", "", lambda row: row["stage"]
        print_columns("What is left to do", [stage, *plan.COLUMNS], rows, form)
    estimates = [Estimate(**{k: v for k, v in row.items() if k != "stage"}) for row in rows]
    lines = [f"In all, if no more rewordings are discarded: {describe(estimates)}."]
    if guessed := {each.name: None for each in estimates if each.calls and not each.learned_from}:
        lines.append(f"Lengths are guessed for {some([*guessed])}.")
    _close(rows, lines, form)


def _close(rows: Rows, lines: list[str], form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*lines)
    else:
        for line in lines:
            print_text(line, form)


def _notes(rows: Rows) -> Iterator[str]:
    first: Row = rows[0]
    asked = counted(first["kept"] + sum(first[fate] for fate in _DISCARDED), "question")
    others = ", ".join(f"{first[fate]:,} {why}" for fate, why in _DISCARDED.items() if first[fate])
    helpers = f"reworded by {first['rewriter']} and checked by {first['checker']}"
    yield f"Kept {first['kept']:,} of {asked}, {helpers}." + f" Left out: {others}." * bool(others)
    if first["outcome"] == "incomplete" and (first["kept"] or first["pending"]):
        yield "Results are missing. Run this again, and add --retry for any that are unusable."
    elif first["outcome"] == "incomplete":
        yield "No question is left to compare. Try another --rewriter."
    yield from (row["warning"] for row in rows if row["warning"])
    if any(row["detectable"] for row in rows):
        yield _KEY
    yield _LIMITS
