"""Ratings that are up to date: a stored group of models is kept, unless its evidence has grown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mtjudge.analysis.selection import Selection, select
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating
from mtjudge.store.writer import Writer

Group = list[Rating]
"""Its models met each other, directly or through others, and met no one else."""
NewFit = tuple[Rater, list[Rating], list[Rating]]
"""A rater, the ratings that were fitted anew, and those that are kept."""


def current_ratings(
    reader: Reader, rater: Rater, selection: Selection, with_resamples: bool = True
) -> list[Rating]:
    """Return the fit of the selected matches. Without resamples, a stored group is read faster."""
    kept, fitted = _kept_and_fitted(reader, rater, selection, with_resamples)
    return kept + fitted


def renew_ratings(reader: Reader, writer: Writer, megabytes: int | None = None) -> None:
    """Refit the stale groups on the current benches. Within a transaction, give no `megabytes`."""
    if not any(reader.rows("ratings.any_match")):
        return

    def fit() -> list[NewFit]:
        return _new_fits(reader, reader.rows("ratings.stale_raters"))

    for each in reader.sparing_memory(fit, megabytes) if megabytes else fit():
        writer.replace_ratings(*each)


def refit_ratings_of(reader: Reader, writer: Writer, version_ids: Sequence[int]) -> None:
    """Refit, on every bench, the groups that these models or judges have just left or rejoined."""
    for each in _new_fits(reader, reader.rows("housekeeping.raters_of", ids=version_ids)):
        writer.replace_ratings(*each)
    renew_ratings(reader, writer)


def _new_fits(reader: Reader, raters: Iterable[Sequence[object]]) -> list[NewFit]:
    fits = []
    for rater in map(Rater._make, raters):
        everything = select(reader, rater.bench_id)
        kept, fitted = _kept_and_fitted(reader, rater, everything, with_resamples=False)
        fits.append((rater, fitted, kept))
    return fits


def _kept_and_fitted(
    reader: Reader, rater: Rater, selection: Selection, with_resamples: bool
) -> tuple[list[Rating], list[Rating]]:
    ids = rater._asdict() | selection._asdict() | {"with_resamples": with_resamples}
    evidence = reader.rows("ratings.evidence_by_model", **ids)
    counts = {id_: (every, chosen) for id_, every, chosen in evidence}
    # Evidence is only ever added, so the same count means the same matches. A match that joins two
    # groups adds to both.
    kept = [
        group
        for group in _groups(Rating(**row) for row in reader.dicts("ratings.stored", **ids))
        if all(counts.get(r.model_id) == (r.own_evidence, r.own_evidence) for r in group)
    ]
    others = {id_ for id_, (_, chosen) in counts.items() if chosen}
    others -= {rating.model_id for group in kept for rating in group}
    fitted = _groups(
        rating._replace(own_evidence=counts[rating.model_id][0])
        for rating in _fit(reader, rater, selection._replace(models=sorted(others)))
    )
    numbers = _numbers([*kept, *fitted])

    def numbered(groups: list[Group]) -> list[Rating]:
        return [r._replace(group_number=numbers[r.model_id]) for group in groups for r in group]

    return numbered(kept), numbered(fitted)


def _fit(reader: Reader, rater: Rater, selection: Selection) -> list[Rating]:
    if len(selection.models) < 2:
        return []
    from mtjudge.analysis.ratings.fit import fit_ratings  # SciPy is slow to import.

    return fit_ratings(reader, rater, selection)


def _groups(ratings: Iterable[Rating]) -> list[Group]:
    by_number = defaultdict(list)
    for rating in ratings:
        by_number[rating.group_number].append(rating)
    return list(by_number.values())


def _numbers(groups: Sequence[Group]) -> dict[int, int]:
    """Return the number of each model's group. The group with the most matches is the first."""

    def place(group: Group) -> tuple[int, int]:
        return -sum(r.wins + r.losses + r.ties for r in group), min(r.model_id for r in group)

    ordered = enumerate(sorted(groups, key=place), 1)
    return {rating.model_id: number for number, group in ordered for rating in group}
