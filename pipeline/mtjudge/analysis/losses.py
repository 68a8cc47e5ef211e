"""The results that one judge has and another lacks, although it was asked for them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.errors import some
from mtjudge.store.reader import Reader

_QUERY = """
with marks as materialized (
    from _store.marks where bench_id = $bench and judge_id in ($has, $lacks) and {kind}
),
own as (
    select
        model_id, own.mark, other.mark is not null as is_shared,
        other.mark is null and asked.turn is not null as is_lost
    from (from marks where judge_id = $has) as own
    left join (from marks where judge_id = $lacks) as other
        using (question_key, turn, model_id, opponent_id)
    left join (from _store.asked where run_id = 0 and bench_id = $bench and judge_id = $lacks)
        as asked using (question_key, turn, model_id, opponent_id)
)
select
    label, count(*), count(*) filter (where is_shared), count(*) filter (where is_lost),
    avg(mark) filter (where is_shared), avg(mark) filter (where is_lost)
from own
join _store.labels on id = model_id
group by label
order by count(*) filter (where is_lost) desc, label
"""


class Loss(NamedTuple):
    """Of one model's results by the judge that has them. The means are that judge's."""

    results: int
    shared: int
    lost: int
    shared_mean: float | None
    lost_mean: float | None


def losses(reader: Reader, bench_id: int, has: int, lacks: int, kind: str) -> dict[str, Loss]:
    """By model, the largest first. `kind` is a condition that picks grades or matches."""
    rows = reader.sql_rows(
        _QUERY.format(kind=kind), {"bench": bench_id, "has": has, "lacks": lacks}
    )
    return {model: Loss(*figures) for model, *figures in rows}


def warnings(
    by_model: Mapping[str, Loss], has: Version[Definition], lacks: Version[Definition], basis: str
) -> Iterator[str]:
    lost = sum(loss.lost for loss in by_model.values())
    if not lost:
        return
    shared = sum(loss.shared for loss in by_model.values())
    sides = 1 if basis == "grades" else 2  # A match counts for both its models.
    line = (
        f"{lacks.label} lacks {lost // sides:,} of {(lost + shared) // sides:,} {basis} that "
        f"{has.label} has."
    )
    if basis == "grades":  # Win rates always average a half.
        on_lost = sum(loss.lost * (loss.lost_mean or 0) for loss in by_model.values()) / lost
        on_rest = sum(loss.shared * (loss.shared_mean or 0) for loss in by_model.values()) / shared
        line += f" {has.label} gave those a mean of {on_lost:.2f}, and the rest {on_rest:.2f}."
    named = [f"{model} {_in_words(loss)}" for model, loss in by_model.items() if loss.lost]
    yield f"{line} By model: {some(named, 4)}."


def _in_words(loss: Loss) -> str:
    rest = f" against {loss.shared_mean:.2f}" if loss.shared else ""
    return f"{loss.lost:,} of {loss.lost + loss.shared:,} ({loss.lost_mean:.2f}{rest})"
