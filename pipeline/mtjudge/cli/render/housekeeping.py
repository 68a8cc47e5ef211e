"""What `reprice` and `merge` did, for people."""

from collections.abc import Iterator, Sequence

from mtjudge.api.rows import Row
from mtjudge.cli.options import Format
from mtjudge.cli.render.formats import print_table, print_text
from mtjudge.display import bill, counted

_NOT_TAKEN = {
    "same": "here already",
    "ours_stayed": "left out, since ours stay",
    "on_other_answers": "left out, since they rest on answers that differ from ours",
    "on_other_samples": "left out, since our half of the match shows other samples",
}


def print_repriced(rows: Sequence[Row], form: Format) -> None:
    figures = [name for name in rows[0] if name not in ("role", "name")]
    total = {name: sum(row[name] or 0 for row in rows) for name in figures}
    body = [
        [row["role"], row["name"], f"{row['calls']:,}", _cost(row, "old"), _cost(row, "new")]
        for row in (*rows, total | {"role": "total", "name": ""})
    ]
    print_table(["role", "name", "calls", "old cost", "new cost"], body, form)
    notes = [
        f"{row['name']}: {counted(row[column], 'call')} kept the old cost, {why}."
        for column, why in (
            ("reported_calls", "which the provider reported"),
            ("kept_calls", "since this sweep has no price for it"),
        )
        for row in rows
        if row[column]
    ]
    for line in ["", *notes] if notes else ():
        print_text(line, form)


def _cost(row: Row, when: str) -> str:
    return bill(row[f"{when}_usd"], row["calls"], row[f"{when}_unpriced_calls"])


def print_merged(files: Sequence[Row], form: Format) -> None:
    for file in files:
        taken = ", ".join(counted(file[f"{noun}s"], noun) for noun in ("version", "run", "result"))
        cost = bill(file["cost_usd"], file["calls"], file["unpriced_calls"])
        bills = f"{counted(file['calls'], 'bill')} ({cost})"
        print_text(f"{file['file']}: took {taken} and {bills}.", form)
        for note in _notes(file):
            print_text(f"  - {note}", form)


def _notes(file: Row) -> Iterator[str]:
    for column, why in _NOT_TAKEN.items():
        if file[column]:
            yield f"{counted(file[column], 'result')}: {why}."
    yield from file["notes"]
    if file["open_batches"]:
        yield (
            f"Open batches: {file['open_batches']:,}. Merge again once they have fetched them, or "
            "fetch them with a run under their key."
        )
