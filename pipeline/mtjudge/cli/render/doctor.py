"""What `doctor` found, laid out for people."""

from mtjudge.api.rows import Row, Rows
from mtjudge.cli.options import FOR_PROGRAMS, Format
from mtjudge.cli.render.formats import Column, print_columns, print_rows, print_text
from mtjudge.display import bill, number

_LIMITS = {
    "requests_per_minute": "requests",
    "tokens_per_minute": "tokens",
    "input_tokens_per_minute": "tokens in",
    "output_tokens_per_minute": "tokens out",
}


def _limits(row: Row) -> str:
    seen = (f"{row[field]:,.0f} {unit}" for field, unit in _LIMITS.items() if row[field])
    return ", ".join(seen) or "-"


def _price(row: Row) -> str:
    prices = row["input_price"], row["output_price"]
    return "unknown" if None in prices else "${:g} / ${:g}".format(*prices)


_COLUMNS: list[Column] = [
    ("role", "", lambda row: row["role"]),
    ("name", "", lambda row: row["name"]),
    ("works", "", lambda row: "yes" if row["works"] else "NO"),
    ("api", "", lambda row: row["api"]),
    ("key", "", lambda row: f"{row['key']}: {row['key_status']}" if row["key"] else "-"),
    ("served", "", lambda row: row["served_model"] or "-"),
    ("tier", "tier", lambda row: row["tier"] or "-"),
    ("limits a minute", "", _limits),
    ("price in / out", "", _price),
    ("seconds", "", lambda row: number(row["seconds"], ".2f")),
    ("refused", "refused", lambda row: ", ".join(row["refused"]) or "-"),
]


def print_checkups(rows: Rows, form: Format) -> None:
    if form in FOR_PROGRAMS:
        print_rows(rows.columns, rows, form)
        return
    title = "mtjudge {mtjudge_version} on Python {python_version}".format_map(rows[0])
    print_columns(title, _COLUMNS, rows, form)
    for row in rows:
        for line in filter(None, [row["problem"], *row["notes"]]):
            print_text(f"{row['name']}: {line}", form)
    billed = [row["cost_usd"] for row in rows if row["seconds"] is not None]
    cost = bill(sum(filter(None, billed)), len(billed), billed.count(None))
    print_text(f"{sum(row['works'] for row in rows):,} of {len(rows):,} work. Spent: {cost}.", form)
