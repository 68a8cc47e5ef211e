"""Ratings that are up to date: the stored ones, or else a new fit."""

from collections.abc import Collection

from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating
from mtjudge.store.writer import Writer


class Ratings:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.unstored: dict[Rater, list[Rating]] = {}

    def raters(self, bench_ids: Collection[int], style_control: bool = False) -> list[Rater]:
        rows = self._reader.rows(
            "from _store.evidence where list_contains($1::int[], bench_id) and style_control = $2"
            " order by all",
            [list(bench_ids), style_control],
        )
        return [Rater(*row) for row in rows]

    def of(self, rater: Rater, slice_: str = "all") -> list[Rating]:
        if slice_ == "all" and (stored := self._stored(rater)):
            return stored
        from mtjudge.analysis.fitting import fit_ratings  # SciPy is slow to import.

        ratings = fit_ratings(self._reader, rater, slice_)
        if slice_ == "all" and ratings:
            self.unstored[rater] = ratings
        return ratings

    def _stored(self, rater: Rater) -> list[Rating]:
        same = " and ".join(f"{field} = ?" for field in Rater._fields)
        query = f"select {', '.join(Rating._fields)} from _store.ratings where {same}"
        return [Rating(*row) for row in self._reader.rows(query, rater)]


def renew_ratings(reader: Reader, writer: Writer) -> None:
    """Those of the current benches. Style control takes longer, and waits until it is asked for."""
    ratings = Ratings(reader)
    for rater in ratings.raters([bench.id for bench in reader.versions().benches(None)]):
        ratings.of(rater)
    writer.replace_ratings(ratings.unstored)
