"""The figures of `qualify` and its plan, laid out for people."""

from collections.abc import Iterator

from mtjudge.api.probes.qualifying import Qualified
from mtjudge.api.rows import Row, Rows
from mtjudge.benches.labelled_sets import how_scored
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render import plan
from mtjudge.cli.render.formats import Column, print_columns, print_rows, print_text, warn
from mtjudge.cli.render.status import total_bill
from mtjudge.cli.render.summary import describe_missing
from mtjudge.display import counted, coverage, dollars, interval, number, span
from mtjudge.errors import some
from mtjudge.planning.estimate import Estimate, describe

_COLUMNS: list[Column] = [
    ("judge", "", lambda r: r["judge"]),
    ("subset", "", lambda r: r["subset"]),
    ("accuracy", "", lambda r: number(r["accuracy"], ".1%")),
    ("95% interval", "", lambda r: interval(r, ".1%")),
    ("consistent", "has_pairs", lambda r: number(r["consistent"], ".1%")),
    ("unread", "", lambda r: number(r["unread"], ".1%")),
    ("cost", "cost_usd", lambda r: dollars(r["cost_usd"])),
    ("judged", "", lambda r: coverage(r["judged"], r["expected"])),
]


def print_qualifications(rows: Qualified, form: Format) -> None:
    lines = [*_notes(rows)]
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*lines)
    else:
        if shown := [row | {"has_pairs": row["consistent"] is not None} for row in rows]:
            print_columns(f"Judges on {rows[0]['set_name']}", _COLUMNS, shown, form)
        for line in lines:
            print_text(line, form)
    no_reply = [
        row | {"failures": [f for f in row["failures"] if f["status"] in ("failed", "missing")]}
        for row in rows.run.status
    ]
    warn(*describe_missing(no_reply))


def print_estimate(rows: Rows, form: Format) -> None:
    judges = [row for row in rows if row["role"] == "judge"]
    lines = [f"In all: {describe([Estimate(**row) for row in judges])}."]
    if guessed := [row["name"] for row in judges if row["calls"] and not row["learned_from"]]:
        lines.append(f"Lengths are guessed for {some(guessed)}. To learn them, try --limit 8.")
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, judges, form)
        warn(*lines)
    else:
        print_columns("What is left to do", plan.COLUMNS, judges, form)
        for line in lines:
            print_text(line, form)


def _notes(rows: Qualified) -> Iterator[str]:
    whole = [row for row in rows if row["subset"] == "all"]
    yield from (_comparison(row) for row in whole if row["against"])
    if whole:
        yield from how_scored(whole[0]["set_name"], has_pairs=whole[0]["consistent"] is not None)
    run, status = rows.run, [*rows.run.status]
    if any(row["unread_replies"] for row in whole):
        yield f"An unread reply is not right. For the causes: mtjudge status --run {run.run_id}"
    calls = counted(sum(row["calls"] for row in status), "call")
    yield f"Run {run.run_id} made {calls}, {total_bill(status)}."


def _comparison(row: Row) -> str:
    low, high = row["difference_low"], row["difference_high"]
    finding = "is better than" if low > 0 else "is worse than" if high < 0 else None
    items = counted(row["compared"], "answer" if row["consistent"] is None else "pair")
    return (
        f"{row['judge']} {finding or 'cannot be told from'} {row['against']}: "
        f"{100 * row['difference']:+.1f} points ({span(100 * low, 100 * high, '+.1f')}), "
        f"on {items} that both judged."
    )
