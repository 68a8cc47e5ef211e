"""Up-to-date ratings, from the stored fit or from a new one, and the ranks that they allow."""

from collections.abc import Collection, Sequence
from statistics import quantiles

from mtjudge.analysis.selection import Selection, select
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating
from mtjudge.store.writer import Writer


def raters_of(reader: Reader, bench_ids: Collection[int]) -> list[Rater]:
    """Return each judge and group of voters twice: without style control, and with it."""
    return [Rater(*row) for row in reader.rows("ratings.raters", benches=list(bench_ids))]


def current_ratings(reader: Reader, rater: Rater, selection: Selection) -> list[Rating]:
    # A stored fit is of all the rater's matches, so it serves only if all are selected.
    ids = rater._asdict() | selection._asdict()
    if (stored := _stored(reader, rater)) and not reader.table("ratings.unselected_contest", **ids):
        return stored
    from mtjudge.analysis.rating_fit import fit_ratings  # SciPy is slow to import.

    return fit_ratings(reader, rater, selection)


def renew_ratings(reader: Reader, writer: Writer) -> None:
    """Refit the stale ratings of the current benches."""
    if not (raters := raters_of(reader, [bench.id for bench in reader.versions().benches(None)])):
        return
    # Style control is slow, so such a fit is renewed only if one is stored already.
    styled = set(reader.rows("ratings.with_style_control"))
    kept = (rater for rater in raters if not rater.style_control or rater[:3] in styled)
    stale = (rater for rater in kept if not _stored(reader, rater))
    writer.replace_ratings(
        {rater: current_ratings(reader, rater, select(reader, rater.bench_id)) for rater in stale}
    )


def _stored(reader: Reader, rater: Rater) -> list[Rating]:
    return [Rating(**row) for row in reader.dicts("ratings.stored", **rater._asdict())]


def rank_intervals(lows: Sequence[float], highs: Sequence[float]) -> list[tuple[int, int]]:
    """Return each model's best and worst rank: it may pass any whose interval overlaps its own."""
    return [
        (1 + sum(other > high for other in lows), sum(other >= low for other in highs))
        for low, high in zip(lows, highs, strict=True)
    ]


def is_ahead(one: Rating, other: Rating) -> bool:
    """Test the difference within each resample, which is sharper than comparing two intervals."""
    if not one.resamples or not other.resamples:
        return one.rating_low > other.rating_high
    leads = [a - b for a, b in zip(one.resamples, other.resamples, strict=True)]
    return quantiles(leads, n=40)[0] > 0
