"""Places in a ranking, and how sure they are."""

from collections.abc import Sequence
from statistics import quantiles

from mtjudge.store.records import Rating


def rank_intervals(lows: Sequence[float], highs: Sequence[float]) -> list[tuple[int, int]]:
    """Each model's best and worst place: it may pass any whose interval overlaps its own."""
    return [
        (1 + sum(other > high for other in lows), sum(other >= low for other in highs))
        for low, high in zip(lows, highs, strict=True)
    ]


def is_ahead(one: Rating, other: Rating) -> bool:
    """By their difference within each resample, which is surer than their two intervals."""
    if not one.resamples or not other.resamples:
        return one.rating_low > other.rating_high
    leads = [a - b for a, b in zip(one.resamples, other.resamples, strict=True)]
    return quantiles(leads, n=40)[0] > 0
