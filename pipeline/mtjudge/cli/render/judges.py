"""The comparison of judges, laid out for people."""

import shlex
from collections.abc import Iterator

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_paragraph, print_rows, warn
from mtjudge.display import counted, dollars, number, span
from mtjudge.errors import some


def _ranged(row: Row, field: str, ends: str, style: str = "+.0%") -> str:
    low, high = row[f"{ends}_low"], row[f"{ends}_high"]
    return number(row[field], style) + ("" if low is None else f" ({span(low, high, style)})")


def _unread(row: Row) -> str:
    return f"{row['unread']:.1%} of {row['replies']:,}" if row["replies"] else "-"


_JUDGE: Column = "judge", "", lambda row: row["judge"]
_QUALITY: list[Column] = [
    _JUDGE,
    ("agreement with votes", "", lambda r: _ranged(r, "agreement", "agreement", ".1%")),
    ("less the first", "", lambda r: _ranged(r, "difference", "ci", "+.1%")),
]
_FAULTS: list[Column] = [
    _JUDGE,
    ("unread", "", _unread),
    ("position bias", "", lambda r: _ranged(r, "position_bias", "position")),
    ("length bias", "", lambda r: _ranged(r, "length_bias", "length")),
    ("1,000 calls", "", lambda r: dollars(r["cost_per_1000_calls"])),
]


def print_judges(rows: Rows, form: Format) -> None:
    first, *others = rows
    verdicts = [row["reason"] for row in others]
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*first["warnings"], *verdicts)
        return
    sets = dict.fromkeys(each["set_name"] for row in rows for each in row["qualifications"])
    columns = [*_QUALITY, *map(_qualification, sets or ["qualification"])]
    columns.append(("verdict", "", lambda row: row["verdict"] or "-"))
    where = f" on {first['bench']}" if first["bench"] else ""
    print_columns(f"Judges{where}, with 95% intervals", columns, rows, form)
    print_columns("Faults and cost", _FAULTS, rows, form)
    if notes := [*_notes(rows), *first["warnings"]]:
        print_paragraph(notes, form)
    print_paragraph(verdicts, form)
    if open_ := [row["judge"] for row in others if row["verdict"].endswith("evidence")]:
        names = shlex.join([first["judge"], *open_])
        warn(
            "For more evidence, collect votes with `mtjudge ballots` or `mtjudge serve`, or run "
            f"`mtjudge qualify -j {names} --set llmbar`."
        )


def _qualification(name: str) -> Column:
    def cell(row: Row) -> str:
        own = (each for each in row["qualifications"] if each["set_name"] == name)
        cells = (f"{_ranged(q, 'accuracy', 'ci', '.1%')} of {q['judged']:,}" for q in own)
        return next(cells, "-")

    return name, "", cell


def _notes(rows: Rows) -> Iterator[str]:
    if voted := next((row for row in rows if row["votes"]), None):
        yield (
            f"Agreement is of {voted['basis']} with the same {counted(voted['votes'], 'vote')} by "
            f"{some(voted['voters'])}, on {counted(voted['questions'], 'question')}. "
            "Ties count, and an unread reply agrees with no vote."
        )
    if against := {row["length_against"]: None for row in rows if row["length_against"]}:
        yield (
            "Length bias is the win rate that an answer twice as long gains, beyond what it gains "
            f"with the {', or else the '.join(sorted(against, reverse=True))}."
        )
