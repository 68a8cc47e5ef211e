"""Audits, laid out for people."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from mtjudge.api.rows import Row
from mtjudge.cli.options import Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.display import counted, coverage, interval, number, span
from mtjudge.errors import some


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


_PAIR: list[Column] = [_text("rater_a", "rater"), _text("rater_b", "with")]
_TIES: Column = ("ties", "", lambda r: "counted" if r["ties"] else "left out")
_SUMMARY: list[Column] = [
    *_PAIR,
    ("kind", "", lambda r: " with ".join(dict.fromkeys((r["kind_a"], r["kind_b"])))),
    _TIES,
    ("agree", "", lambda r: coverage(r["overall_agree"], r["overall_total"])),
    _figure("overall_agreement", ".1%", "share"),
    ("95% interval", "", lambda r: interval(r, ".1%", "overall", "overall_questions")),
    _figure("overall_questions", ",", "questions"),
]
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
        "verdicts in both orders, as a pairwise mode gives them unless it has 'orders: one'",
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
        "grades or matches, and the answers that they are about",
    ),
    "self-preference": _Layout(
        "Self-preference",
        [
            *(_text(field) for field in ("judge", "family", "against", "basis")),
            _figure("new_value", ".3f", "by the judge"),
            _figure("old_value", ".3f", "by the other"),
            _figure("spread", ".2f"),
            _figure("delta", "+.3f"),
            _interval("+.3f"),
            _figure("questions", ","),
            ("favours its own", "", lambda r: "yes" if r["flagged"] else "not shown"),
        ],
        "The family's lead in grades over the other models, or its win rate against them. "
        "The judge's opinions vary `spread` times as widely as the other's, so the other's lead "
        "is stretched by as much. If the family really leads, a fair judge can be flagged against "
        "a much noisier one, so check a flag against another.",
        "a judge with a model of its family, a model from outside it, and voters or a second judge "
        "with the same rubric from outside it. Set 'meta: {family: NAME}' where a name does not "
        "show it",
    ),
    "agreement": _Layout(
        "Agreement in detail",
        [
            *_PAIR,
            ("turn", "turn", lambda r: str(r["turn"])),
            ("gap in win rate", "banded", lambda r: span(r["gap"], r["gap"] + 0.2, ".0%")),
            _TIES,
            ("agree", "", lambda r: f"{r['agree']}/{r['total']}"),
            _figure("agreement", ".1%", "share"),
            _interval(".1%"),
            _figure("kappa", ".2f"),
            ("95% interval", "", lambda r: interval(r, ".2f", "kappa")),
            _figure("questions", ","),
        ],
        "By chance, raters agree about a third of the time with ties, and half the time without. "
        "Kappa is 0 at chance. Of two grades, the higher counts as the winner.",
        "two raters on the same pair of answers: votes, or the grades or matches of judges with "
        "the same rubric",
    ),
}


def print_audit(kind: str, rows: Sequence[Row], form: Format, why_none: str | None) -> None:
    layout = _LAYOUTS[kind]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    rows = sorted((dict.fromkeys(columns) | row for row in rows), key=itemgetter("bench"))
    if form is Format.JSON or (rows and form is Format.CSV):
        print_rows(columns, rows, form)
    elif rows:
        for bench, group in groupby(rows, lambda row: row["bench"]):
            shown = [r | {"banded": "gap" in r, "probed": r.get("basis") == "probe"} for r in group]
            if kind == "agreement":
                _print_summary(bench, shown, form)
            print_columns(f"{layout.title} on {bench}", layout.columns, shown, form)
        print_paragraph(layout.key, form)
    if not rows:
        warn(f"Nothing to show. This audit needs {layout.needs}.", *filter(None, [why_none]))


def _print_summary(bench: str, rows: Sequence[Row], form: Format) -> None:
    """Open with each judge against the voters that it meets most, or else the best-known pair."""
    pairs = {(r["rater_a"], r["rater_b"], r["ties"]): r for r in rows}
    best_last = sorted(pairs.values(), key=lambda r: (not r["ties"], r["overall_total"]))
    best_last.sort(key=_are_two)
    voted = {r["rater_a"]: r for r in best_last if r["kind_a"] != "votes" == r["kind_b"]}
    lines = []
    for row in voted.values() or best_last[-1:]:
        one, other, ties = row["rater_a"], row["rater_b"], row["ties"]
        said = [] if one == other else [f"{one} agrees with {other} {_how_often(row)}"]
        said += [
            f"the voters in {group} agree with each other {_how_often(pairs[group, group, ties])}"
            for group in dict.fromkeys((one, other))
            if (group, group, ties) in pairs
        ]
        lines.append(f"With ties {'counted' if ties else 'left out'}, {', and '.join(said)}.")
    if not voted and any(row["kind_b"] != "votes" for row in rows):
        lines.append("No judge is compared with votes here. Judges that agree may both be wrong.")
    if apart := rows[0]["not_compared"]:
        lines.append(f"Not compared, since their rubrics differ: {some(apart, 4)}.")
    print_paragraph(lines, form)
    summary = sorted(pairs.values(), key=lambda r: (r["kind_a"] == "votes", r["kind_b"] != "votes"))
    print_columns(f"Agreement on {bench}, over all turns", _SUMMARY, summary, form)


def _are_two(row: Row) -> bool:
    """Say whether the raters differ in name. Two versions of a judge may share their replies."""
    return len({re.sub(r"(@v\d+)?( \(grades\))?$", "", row[f"rater_{s}"]) for s in "ab"}) == 2


def _how_often(row: Row) -> str:
    questions = row["overall_questions"]
    within = f"{span(row['overall_low'], row['overall_high'], '.0%')}, " * (questions > 1)
    return (
        f"{row['overall_agreement']:.0%} of the time ({within}on {counted(questions, 'question')})"
    )
