"""The length-controlled win rate as rows of the leaderboard, with what must be said beside it."""

from collections.abc import Iterator, Sequence

import pyarrow

from mtjudge.analysis.significance import Row
from mtjudge.errors import some

LC_WIN_RATE = "lc_win_rate"
LC_COLUMNS = {
    **dict.fromkeys((LC_WIN_RATE, "lc_low", "lc_high"), pyarrow.float64()),
    **dict.fromkeys(("judged", "judged_expected", "read_by_token"), pyarrow.int64()),
}


def with_rates(board: Sequence[Row], rates: Sequence[Row], columns: Sequence[str]) -> list[Row]:
    """Give each model its rates, on the row of its grades if it has one."""
    rows = {(row["bench_id"], row["judge_id"], row["model_id"]): row for row in board}
    for own in rates:
        key = own["bench_id"], own["judge_id"], own["model_id"]
        rows[key] = rows.get(key, dict.fromkeys(columns)) | own
    return sorted(rows.values(), key=lambda row: (row["bench"], row["judge"]))


def lc_notes(board: Sequence[Row]) -> Iterator[str]:
    if not (rows := [row for row in board if row.get("judged_expected")]):
        return
    if others := [row["model"] for row in rows if not row["comparable"]]:
        which = f"The rates of {some(others)}" if len(others) < len(rows) else "These rates"
        yield (
            f"{which} are not comparable with AlpacaEval's leaderboard, which is judged by "
            "gpt-4-1106-preview with the bench's own prompt and baseline."
        )
    if plain := sum(row["read_by_token"] for row in rows):
        yield (
            f"The judge gave no probabilities for {plain:,} of its verdicts, so each was read by "
            "its one token, as a whole win or loss."
        )
    if short := [row["model"] for row in rows if row["judged"] < row["judged_expected"]]:
        yield f"The rates of {some(short)} rest on only a part of the instructions."
