"""Ratings that are up to date: the stored ones, or else a new fit."""

from collections.abc import Collection

from mtjudge.analysis.selection import SELECTED, Selection, select
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater, Rating
from mtjudge.store.writer import Writer

_LEFT_OUT = f"""
from _store.contests
where bench_id = $bench and judge_id = $judge and voter_group = $voters and not {SELECTED}
limit 1
"""
_STYLED = "select bench_id, judge_id, voter_group from _store.ratings where style_control"


class Ratings:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def raters(self, bench_ids: Collection[int], style_control: bool = False) -> list[Rater]:
        rows = self._reader.sql_rows(
            "from _store.evidence where list_contains($1::int[], bench_id) and style_control = $2"
            " order by all",
            [list(bench_ids), style_control],
        )
        return [Rater(*row) for row in rows]

    def of(self, rater: Rater, selection: Selection) -> list[Rating]:
        """A stored fit is of all the rater's contests, so it serves only if all are selected."""
        ids = selection.parameters | {"judge": rater.judge_id, "voters": rater.voter_group}
        if (stored := self.stored(rater)) and not self._reader.sql_table(_LEFT_OUT, ids).num_rows:
            return stored
        from mtjudge.analysis.rating_fit import fit_ratings  # SciPy is slow to import.

        return fit_ratings(self._reader, rater, selection)

    def stored(self, rater: Rater) -> list[Rating]:
        same = " and ".join(f"{field} = ?" for field in Rater._fields)
        query = f"select {', '.join(Rating._fields)} from _store.ratings where {same}"
        return [Rating(*row) for row in self._reader.sql_rows(query, rater)]


def renew_ratings(reader: Reader, writer: Writer) -> None:
    """Those of the current benches. Style control is slow, so only a stored fit is kept up."""
    ratings = Ratings(reader)
    benches = [bench.id for bench in reader.versions().benches(None)]
    styled = set(reader.sql_rows(_STYLED))
    raters = ratings.raters(benches)
    raters += [rater for rater in ratings.raters(benches, True) if rater[:3] in styled]
    stale = (rater for rater in raters if not ratings.stored(rater))
    writer.replace_ratings({r: ratings.of(r, select(reader, r.bench_id)) for r in stale})
