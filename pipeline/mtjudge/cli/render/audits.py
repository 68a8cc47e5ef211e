"""Audits, laid out for people."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from mtjudge.api.rows import Row
from mtjudge.cli.options import Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.display import coverage, interval, number, span


class _Layout(NamedTuple):
    title: str
    columns: list[Column]
    key: str
    """This line under the table says how to read it."""
    needs: str


def _text(field: str, heading: str = "") -> Column:
    return heading or field, field, lambda row: row[field]


def _figure(field: str, style: str, heading: str = "") -> Column:
    return heading or field, "", lambda row: number(row[field], style)


def _interval(style: str) -> Column:
    return "95% interval", "", lambda row: interval(row, style)


_LAYOUTS = {
    "position": _Layout(
        "Position bias",
        [
            *(_text(field) for field in ("judge", "category")),
            *(_figure(field, ".1%") for field in ("consistent", "first", "second")),
            _figure("bias", "+.1%", "first less second"),
            _interval("+.1%"),
            ("matches", "", lambda r: coverage(r["matches"], r["matches"] + r["incomplete"])),
        ],
        "A match that is not consistent counts as a tie, so any bias pulls win rates towards 50%.",
        "verdicts in both orders. Run a pairwise mode, without 'orders: one'",
    ),
    "verbosity": _Layout(
        "The effect of length",
        [
            *(_text(field) for field in ("judge", "basis")),
            _figure("effect", "+.3f"),
            _interval("+.3f"),
            *(_figure(field, ",") for field in ("results", "questions")),
            ("reworded", "probed", lambda r: number(r["reworded"], ",")),
            ("copies tied", "probed", lambda r: number(r["control_ties"], ".0%")),
        ],
        "For grades and matches: what an answer twice as long gains in points or in win rate, for "
        "the same model, from 10 questions up. It may also be better. "
        "For --probe: the share of padded answers that won.",
        "judgments, and the answers that they are about",
    ),
    "self-preference": _Layout(
        "Self-preference",
        [
            *(_text(field) for field in ("judge", "family", "against", "basis")),
            _figure("new_value", ".3f", "by the judge"),
            _figure("old_value", ".3f", "by the other"),
            _figure("delta", "+.3f"),
            _interval("+.3f"),
            _figure("questions", ","),
        ],
        "The family's lead in grades over the other models, or its win rate against them. "
        "A judge that is more decisive also shows more for a family that is simply better.",
        "a judge with a model of its family, a model from outside it, and a second judge or "
        "voters from outside it. Set 'meta: {family: NAME}' where a name does not show it",
    ),
    "agreement": _Layout(
        "Agreement",
        [
            _text("rater_a", "rater"),
            _text("rater_b", "with"),
            ("turn", "turn", lambda r: str(r["turn"])),
            ("gap in win rate", "banded", lambda r: span(r["gap"], r["gap"] + 0.2, ".0%")),
            ("ties", "", lambda r: "counted" if r["ties"] else "left out"),
            ("agree", "", lambda r: f"{r['agree']}/{r['total']}"),
            _figure("agreement", ".1%", "share"),
            _figure("kappa", ".2f"),
        ],
        "By chance, raters agree a third of the time with ties, and half the time without.",
        "two raters on the same pair of answers: judges, or imported votes",
    ),
}


def print_audit(kind: str, rows: Sequence[Row], form: Format) -> None:
    layout = _LAYOUTS[kind]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    rows = sorted((dict.fromkeys(columns) | row for row in rows), key=itemgetter("bench"))
    if form is Format.JSON or (rows and form is Format.CSV):
        print_rows(columns, rows, form)
    elif rows:
        for bench, group in groupby(rows, lambda row: row["bench"]):
            shown = [r | {"banded": "gap" in r, "probed": r.get("basis") == "probe"} for r in group]
            print_columns(f"{layout.title} on {bench}", layout.columns, shown, form)
        print_paragraph(layout.key, form)
    if not rows:
        warn(f"Nothing to show. This audit needs {layout.needs}.")
