"""Results, status and transcripts, laid out for people. JSON and CSV get the rows as they are."""

import sys
from collections.abc import Callable
from itertools import groupby

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.formats import print_rows, print_table, print_text
from mtjudge.cli.options import Format
from mtjudge.display import bill, counted, inert

_FOR_PROGRAMS = (Format.JSON, Format.CSV)


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _span(low: float | None, high: float | None, style: str) -> str:
    return "-" if low is None else f"{_number(low, style)} to {_number(high, style)}"


def _coverage(have: int | None, wanted: int | None) -> str:
    return "-" if wanted is None else f"{have:,} of {wanted:,}"


# Heading, the field that must hold something in some row for the column to show, and the cell.
_COLUMNS: list[tuple[str, str, Callable[[Row], str]]] = [
    ("category", "category", lambda r: r["category"]),
    ("model", "model", lambda r: r["model"]),
    ("turn", "turn", lambda r: str(r["turn"])),
    ("score", "expected", lambda r: _number(r["score"], ".2f")),
    ("95% interval", "expected", lambda r: _span(r["ci_low"], r["ci_high"], ".2f")),
    ("turn 1", "turn2", lambda r: _number(r["turn1"], ".2f")),
    ("turn 2", "turn2", lambda r: _number(r["turn2"], ".2f")),
    ("graded", "expected", lambda r: _coverage(r["graded"], r["expected"])),
    ("cut off", "truncated", lambda r: _number(r["truncated"], ",")),
    ("against turn 1", "paired", lambda r: _number(r["change"], "+.2f")),
    ("95% interval", "paired", lambda r: _span(r["change_low"], r["change_high"], "+.2f")),
]
_WIN_COLUMNS: list[tuple[str, str, Callable[[Row], str]]] = [
    *_COLUMNS[:3],
    ("win rate", "opponents", lambda r: _number(r["win_rate"], ".1%")),
    ("95% interval", "opponents", lambda r: _span(r["win_rate_low"], r["win_rate_high"], ".1%")),
    ("wins", "opponents", lambda r: f"{r['wins']:,}"),
    ("losses", "opponents", lambda r: f"{r['losses']:,}"),
    ("ties", "opponents", lambda r: f"{r['ties']:,}"),
    ("matches", "opponents", lambda r: _coverage(r["matches"], r["matches_expected"])),
    ("opponents", "opponents", lambda r: str(r["opponents"])),
]


def print_results(rows: Rows, form: Format) -> None:
    if form in _FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    for (bench, judge), group in groupby(rows, lambda row: (row["bench"], row["judge"])):
        board = list(group)
        played = [row for row in board if row["opponents"]]
        if "turn" not in rows.columns:
            played.sort(
                key=lambda r: (r.get("category"), r["win_rate"] is None, -(r["win_rate"] or 0))
            )
        for title, columns, shown in (
            ("Scores", _COLUMNS, [row for row in board if row["expected"]]),
            ("Win rates", _WIN_COLUMNS, played),
        ):
            if shown:
                print_text(f"{title} on {bench}, judged by {judge}", form)
                print()
                used = [(h, cell) for h, field, cell in columns if any(r.get(field) for r in shown)]
                print_table([h for h, _ in used], [[c(r) for _, c in used] for r in shown], form)
                print()


def print_status(rows: Rows, form: Format) -> None:
    if form in _FOR_PROGRAMS or not rows:
        print_rows(rows.columns, rows, form)
        return
    print_text(f"Run {rows[0]['run_id']}: {rows[0]['run_status']}", form)
    print()
    body = [[row["role"], row["name"], *_spend([row])] for row in rows]
    header = ["role", "name", "results", "calls", "tokens in", "tokens out", "cost"]
    print_table(header, [*body, ["total", "", *_spend(list(rows))]], form)


def _spend(rows: list[Row]) -> list[str]:
    def total(field: str) -> int | None:
        given = [row[field] for row in rows if row[field] is not None]
        return sum(given) if given else None

    return [
        _coverage(total("ok"), total("wanted")),
        *(_number(total(field), ",") for field in ("calls", "input_tokens", "output_tokens")),
        bill(total("cost_usd"), total("calls") or 0, total("unpriced_calls") or 0),
    ]


def describe_failures(status: Rows) -> list[str]:
    """Three lines for each cause: what is missing, the reason given, and what to do."""
    lines = []
    for row in status:
        for failure in row["failures"]:
            share = f"{failure['results']:,} of {counted(row['wanted'], 'result')}"
            cause = f" ({failure['cause']})" if failure["cause"] else ""
            lines += ["", f"{row['role']} {row['name']}: {share} {failure['status']}{cause}"]
            if failure["message"]:
                example = (
                    "" if failure["status"] == "missing" else f"question {failure['question_id']}: "
                )
                lines.append(f"  {example}{failure['message']}")
            lines.append(f"  {failure['remedy']}")
    return lines


def warn(message: str) -> None:
    sys.stdout.flush()
    print(inert(message), file=sys.stderr)


def print_transcript(rows: Rows, form: Format) -> None:
    if form is not Format.TABLE:
        print_rows(rows.columns, rows, form)
        return
    for row in rows:
        messages = row["messages"]
        if row["kind"] == "answer":
            title, speaker = f"{row['model']}, turn {row['turn']}", row["model"]
            messages = messages if row["turn"] == 1 else messages[-1:]
        else:
            shown = (
                f"{row['model']} (A) against {row['opponent']} (B)"
                if row["opponent"]
                else row["model"]
            )
            title, speaker = f"{row['judge']} on {shown}, turn {row['turn']}", row["judge"]
        print_text(f"===== {title}: {_outcome(row)} =====")
        for role, text in [*((m["role"], m["content"]) for m in messages), (speaker, row["text"])]:
            if text:
                print_text(f"\n--- {role} ---\n{text}")
        print()


def _outcome(row: Row) -> str:
    if row["status"] != "ok":
        return f"{row['status']} ({row['message']})"
    if row["kind"] == "answer":
        return "cut off" if row["truncated"] else "ok"
    if row["kind"] == "grade":
        return f"score {row['score']:g}"
    return "tie" if row["winner"] == "tie" else f"{row['winner']} wins"
