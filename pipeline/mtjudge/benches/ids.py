"""Handles ids that are whole numbers, which pandas writes as 4.0 in a column with a gap."""

from collections.abc import Callable
from typing import TypeVar

from mtjudge.tables import JsonFloat

T = TypeVar("T")
InUse = Callable[[str], object]
"""A function that tells whether the bench already has an id in this spelling."""


def plain_id(value: T, in_use: InUse) -> T | str:
    """Return the JSON number 4.0 as `4`, unless results are kept under `4.0`. Text is unchanged."""
    if not isinstance(value, JsonFloat):
        return value
    number = float(value)
    is_whole = number.is_integer() and abs(number) < 2**53
    return str(int(number)) if is_whole and not in_use(value) else value


def find_id(typed: str, in_use: InUse) -> str | None:
    """Return the id that a user means, who cannot tell whether it is stored as `4` or `4.0`."""
    whole = typed.removesuffix(".0")
    return next(filter(in_use, [typed, whole, f"{whole}.0"] if whole.isdigit() else [typed]), None)
