"""The questions and models that a board rests on."""

from collections.abc import Sequence
from typing import NamedTuple

from mtjudge.store.reader import Reader

SELECTED = """(
    question_key in (select unnest($questions::bigint[]))
    and list_contains($models::int[], model_id)
    and (opponent_id = 0 or list_contains($models::int[], opponent_id))
)"""
"""A condition on results, which takes a selection's `parameters`."""

OF_KIND = {"grade": "opponent_id = 0", "match": "opponent_id <> 0"}

_QUERY = """
select
    (
        select list(distinct question_key)
        from _store.slices join _store.scopes using (bench_id, question_key)
        where bench_id = $bench and slice = $slice and run_id = $run
    ),
    (
        select list(id) from _store.labels
        where kind = 'model'
            and ($run = 0 or id in (select model_id from _store.run_lineups where run_id = $run))
    )
"""


class Selection(NamedTuple):
    bench_id: int
    run_id: int
    """0 where it is not limited to one run."""
    question_keys: Sequence[int]
    model_ids: Sequence[int]

    @property
    def parameters(self) -> dict[str, object]:
        return {"bench": self.bench_id, "questions": self.question_keys, "models": self.model_ids}


def select(reader: Reader, bench_id: int, run_id: int = 0, slice_: str = "all") -> Selection:
    [(keys, models)] = reader.sql_rows(_QUERY, {"bench": bench_id, "run": run_id, "slice": slice_})
    return Selection(bench_id, run_id, keys or [], models or [])
