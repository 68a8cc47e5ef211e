"""A plan's estimate, laid out for people, with the advice that applies to its sweep."""

import math
from collections.abc import Iterator

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_rows, print_text, warn
from mtjudge.config.schema import SweepSpec
from mtjudge.config.sweep import callers
from mtjudge.display import dollars, duration
from mtjudge.errors import some
from mtjudge.planning.estimate import Estimate, describe

COLUMNS: list[Column] = [
    ("role", "", lambda r: r["role"]),
    ("name", "", lambda r: r["name"]),
    ("stored", "ok", lambda r: f"{r['ok']:,}"),
    ("calls", "", lambda r: f"{r['calls']:,}"),
    ("tokens in", "", lambda r: _tokens(r, "input_tokens")),
    ("tokens out", "", lambda r: _tokens(r, "output_tokens")),
    ("cost", "", lambda r: "price unknown" if r["cost_usd"] is None else dollars(r["cost_usd"])),
    ("from", "cost_high", lambda r: dollars(r["cost_low"])),
    ("to", "cost_high", lambda r: dollars(r["cost_high"])),
    ("calls learned from", "learned_from", lambda r: f"{r['learned_from']:,}"),
    ("at least", "hours", lambda r: duration(r["hours"]) if r["hours"] else "-"),
]
_TRIAL_QUESTIONS = 8
# With no more turns than this for a model, a trial would be much of the sweep.
_MOST_TURNS_WITHOUT_TRIAL = 32


def print_plan(
    rows: Rows, form: Format, sweep: SweepSpec | None = None, limit: int | None = None
) -> None:
    total = f"In all: {describe([Estimate(**row) for row in rows])}."
    busy = [row for row in rows if row["calls"]]
    advice = [*_uncertainties(busy, sweep, limit), *_savings(busy, sweep)] if sweep else []
    lines = total, *advice
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        warn(*lines)
        return
    print_columns("What is left to do", COLUMNS, rows, form)
    for line in lines:
        print_text(line, form)


def _tokens(row: Row, column: str) -> str:
    """A function or a service makes calls, but counts no tokens."""
    return "-" if row["calls"] and not row["input_tokens"] else f"{row[column]:,}"


def _uncertainties(busy: list[Row], sweep: SweepSpec, limit: int | None) -> Iterator[str]:
    if guessed := [row["name"] for row in busy if not row["learned_from"]]:
        sizes = sweep.questions.limit, sweep.questions.draw, limit
        is_trial = min(size or math.inf for size in sizes) <= _TRIAL_QUESTIONS
        is_small = is_trial or min(row["wanted"] for row in busy) <= _MOST_TURNS_WITHOUT_TRIAL
        advice = (
            f" For a close estimate, first run with --limit {_TRIAL_QUESTIONS}; "
            "those calls are not paid again."
        )
        yield f"Lengths are guessed for {some(guessed)}.{'' if is_small else advice}"
    if busy and not any(row["hours"] for row in busy):
        batched = {caller.label for _, caller in callers(sweep) if caller.batch}
        if all(row["name"] in batched for row in busy):
            yield "The time is up to the provider, which may take a day for each batch."
        elif sweep.limits:
            yield "The time is unknown: no limit on requests or tokens is known for these calls."
        else:
            yield "The time is unknown until a run has seen limit headers, or 'limits' are stated."


def _savings(busy: list[Row], sweep: SweepSpec) -> Iterator[str]:
    # A server of one's own speaks its vendor's protocol, but seldom has a batch API.
    own = {name for name, provider in sweep.providers.items() if provider.base_url}
    own_servers = {
        caller.label
        for _, caller in callers(sweep)
        if caller.base_url or (caller.model or "").partition("/")[0] in own
    }
    hosted = [row for row in busy if row["name"] not in own_servers]
    for field, rows, advice in (
        ("batch", hosted, "'batch: true' on each of {1} would save {0}, at up to a day a step."),
        ("adaptive", busy, "The mode 'pairwise-adaptive' would save {0} on {1}."),
    ):
        if saving := {row["name"]: usd for row in rows if (usd := row[f"{field}_saving_usd"])}:
            yield advice.format(f"about {dollars(sum(saving.values()))}", some(list(saving), 4))
