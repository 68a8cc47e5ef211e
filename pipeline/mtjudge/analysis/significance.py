"""Tests of a paired difference, which is a row of the SQL macro `differences`. No I/O."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]

LEVEL = 0.05


def p_value(row: Row, span: float) -> float:
    """Return the two-sided p-value. It is under 0.05 exactly where the interval excludes 0."""
    from scipy import special

    size, questions = abs(row["delta"]), row["effective"]
    if (row["se"] or 0) > 1e-6:
        return float(2 * special.stdtr(questions - 1, -size / row["se"]))
    return float(min(1, 2 * (span / (span + size)) ** questions))


def detectable(row: Row, tests: int = 1) -> float | None:
    """Return the true difference that is found four times in five, where `tests` share the 5%."""
    from scipy import special

    if (row["se"] or 0) <= 1e-6:
        return None
    quantiles = special.stdtrit(row["effective"] - 1, [1 - LEVEL / 2 / tests, 0.8])
    return float(quantiles.sum() * row["se"])


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for their number, by Holm's method."""
    corrected, largest = [1.0] * len(p_values), 0.0
    for done, (p, n) in enumerate(sorted((p, n) for n, p in enumerate(p_values))):
        corrected[n] = largest = min(1, max(largest, p * (len(p_values) - done)))
    return corrected
