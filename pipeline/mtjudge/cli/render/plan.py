"""A plan, laid out for people. JSON and CSV get the rows as they are."""

from collections.abc import Iterator

from mtjudge.api.rows import Rows
from mtjudge.cli.options import Format
from mtjudge.cli.render.formats import (
    FOR_PROGRAMS,
    Column,
    print_columns,
    print_rows,
    print_text,
    warn,
)
from mtjudge.display import dollars, duration
from mtjudge.errors import some
from mtjudge.planning.estimate import Forecast, describe

_COLUMNS: list[Column] = [
    ("role", "", lambda r: r["role"]),
    ("name", "", lambda r: r["name"]),
    ("stored", "ok", lambda r: f"{r['ok']:,}"),
    ("calls", "", lambda r: f"{r['calls']:,}"),
    ("tokens in", "", lambda r: f"{r['input_tokens']:,}"),
    ("tokens out", "", lambda r: f"{r['output_tokens']:,}"),
    ("cost", "", lambda r: "price unknown" if r["cost_usd"] is None else dollars(r["cost_usd"])),
    ("from", "cost_high", lambda r: dollars(r["cost_low"])),
    ("to", "cost_high", lambda r: dollars(r["cost_high"])),
    ("calls learned from", "learned_from", lambda r: f"{r['learned_from']:,}"),
    ("at least", "hours", lambda r: duration(r["hours"]) if r["hours"] else "-"),
]
_SAVINGS = {
    "batch_saving_usd": "'batch: true' would save about {} on {}, at up to a day a step.",
    "adaptive_saving_usd": "The mode 'pairwise-adaptive' would save about {} on {}.",
}


def print_plan(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
    else:
        print_columns("What is left to do", _COLUMNS, rows, form)
    for line in _remarks(rows):
        if form in FOR_PROGRAMS:
            warn(line)
        else:
            print_text(line, form)


def _remarks(rows: Rows) -> Iterator[str]:
    yield f"In all: {describe([Forecast(**row) for row in rows])}."
    busy = [row for row in rows if row["calls"]]
    if guessed := [row["name"] for row in busy if not row["learned_from"]]:
        yield (
            f"Lengths are guessed for {some(guessed)}. For a close estimate, first run with "
            "'questions: {limit: 8}'; those calls are not paid again."
        )
    if busy and not any(row["hours"] for row in busy):
        yield "The time is unknown until a run has seen limit headers, or 'limits' are stated."
    for field, advice in _SAVINGS.items():
        if saving := {row["name"]: row[field] for row in rows if row[field]}:
            yield advice.format(dollars(sum(saving.values())), some(list(saving), 4))
