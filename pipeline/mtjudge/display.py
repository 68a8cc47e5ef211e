"""Numbers and text, formatted for people and made safe for a terminal."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

ASK_ABOVE_USD = 10
"""On a terminal, a command asks before a run that may cost more."""
JUDGE_MARGIN = 0.1
"""A judge is as good if it is surely less than this much worse. Some 200 votes can show that."""
SIMULATOR_PORT = 8642
"""`mtjudge simulate` listens here, and the built-in provider `simulator` points here."""

# Control characters but tab and line feed, and the marks that reverse the direction of text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Return the text with each control character spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def name_lines(numbers: Sequence[int], most: int = 12) -> str:
    """List rising line numbers, with consecutive ones as a range."""
    runs = [list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    named = [f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs[:most]]
    rest = sum(map(len, runs[most:]))
    return f"line{'s' * (len(numbers) > 1)} {', '.join(named)}" + f" and {rest:,} more" * bool(rest)


def number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def span(low: float | None, high: float | None, style: str) -> str:
    return "-" if low is None else f"{number(low, style)} to {number(high, style)}"


def interval(
    row: dict[str, Any], style: str, ends: str = "ci", questions: str = "questions"
) -> str:
    """Return the interval from `ENDS_low` to `ENDS_high`, unless it rests on a single question."""
    return "-" if row[questions] == 1 else span(row[f"{ends}_low"], row[f"{ends}_high"], style)


def coverage(have: int | None, wanted: int | None) -> str:
    return "-" if wanted is None else f"{have:,} of {wanted:,}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "-"
    return f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def duration(hours: float) -> str:
    return f"{hours:,.1f} hours" if hours >= 1 else counted(max(1, round(60 * hours)), "minute")


def bill(cost_usd: float | None, calls: int, unpriced_calls: int) -> str:
    """Format a cost, and count the calls that it leaves out because they have no price."""
    if calls and unpriced_calls == calls:
        return "price unknown"
    known = dollars(cost_usd or 0)
    return f"{known} + {counted(unpriced_calls, 'unpriced call')}" if unpriced_calls else known


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which JSON allows and UTF-8 does not."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
