"""What `verify` found, laid out for people."""

from collections import Counter, defaultdict

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import (
    Column,
    print_columns,
    print_paragraph,
    print_rows,
    print_table,
    print_text,
)
from mtjudge.display import counted

_MOST_LISTED = 20
_OUTCOMES = {"same": "same", "differs": "different", "unchecked": "not checked"}


def _source(row: Row) -> str:
    return f"{row['file']}:{row['line']}" if row["file"] else row["call_id"] or "-"


def print_findings(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    reasons: Counter[str] = Counter()
    for row in rows:
        counts[row["bench"], row["judge"]][row["outcome"]] += row["results"]
        if row["outcome"] == "unchecked":
            reasons[row["message"]] += row["results"]
    if not counts:
        print_text("No grade or verdict is stored, so nothing was checked.", form)
        return
    body = [[*names, *(f"{own[o]:,}" for o in _OUTCOMES)] for names, own in sorted(counts.items())]
    print_table(["bench", "judge", *_OUTCOMES.values()], body, form)
    print()
    _print_list("Different", [row for row in rows if row["outcome"] == "differs"], form)
    disputed = [row for row in rows if row["cause"] == "fastchat_parser"]
    _print_list("The same by FastChat's parser, but not by the default one", disputed, form)
    if reasons:
        print_paragraph([f"{n:,} not checked: {why}." for why, n in reasons.most_common()], form)
    total = sum(counts.values(), Counter())
    checked = f"{total['same'] + total['differs']:,} of {counted(total.total(), 'result')}"
    if total["unchecked"] == total.total():
        print_text("Nothing could be checked.", form)
    else:
        print_text(f"Read again: {checked}. Different: {total['differs']:,}.", form)


def _print_list(title: str, rows: list[Row], form: Format) -> None:
    if not rows:
        return
    columns: list[Column] = [
        ("bench", "", lambda row: row["bench"]),
        ("judge", "", lambda row: row["judge"]),
        ("model", "", lambda row: row["model"]),
        ("shown second", "opponent", lambda row: row["opponent"] or "-"),
        ("question", "", lambda row: row["question_id"]),
        ("turn", "", lambda row: str(row["turn"])),
        ("sample", "", lambda row: str(row["sample"])),
        ("stored", "", lambda row: row["stored"]),
        ("read", "", lambda row: row["read"]),
        ("call or file", "", _source),
    ]
    rest = " (--format csv lists them all)" * (len(rows) > _MOST_LISTED)
    left_out = range(_MOST_LISTED, len(rows))
    print_columns(f"{title}: {len(rows):,}{rest}", columns, rows, form, left_out)
