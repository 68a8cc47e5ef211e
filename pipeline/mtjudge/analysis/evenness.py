"""Whether the models on one board were put to the same test."""

from collections.abc import Sequence
from math import comb

from mtjudge.analysis.selection import OF_KIND, SELECTED, Selection
from mtjudge.analysis.significance import Row
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater

_NEARLY_ALL = 0.95

_PAIRS = f"""
with met as materialized (
    from _store.contests
    where bench_id = $bench and judge_id = $judge and voter_group = $voters and {SELECTED}
)
select
    count(*) as contests,
    count(distinct (question_key, turn)) / (select count(distinct (question_key, turn)) from met)
from met
group by model_id, opponent_id
"""
# A baseline for one category is not expected in the others.
_COVERAGE = """
with judged as materialized (
    select distinct model_id, question_key, turn, category
    from _store.marks
    join _store.questions using (question_key)
    where bench_id = $bench and judge_id = $judge and {kind} and {selected}
),
wanted as (
    select distinct model_id, question_key, turn
    from (
        select distinct model_id, categories from _store.lineups
        where bench_id = $bench and judge_id = $judge and {kind}
            and list_contains($models, model_id)
    )
    join (select distinct question_key, turn, category from judged)
        on categories is null or list_contains(categories, category)
)
select model_id, count(judged.turn), count(*)
from wanted left join judged using (model_id, question_key, turn)
group by model_id
"""


def is_even(reader: Reader, rater: Rater, selection: Selection, group: Sequence[Row]) -> bool:
    """Whether win rates can rank them: all pairs met on nearly the same turns, and no one else."""
    ids = selection.parameters | {"judge": rater.judge_id, "voters": rater.voter_group}
    pairs = list(reader.sql_rows(_PAIRS, ids | {"models": [row["model_id"] for row in group]}))
    if not pairs or len(pairs) < comb(len(group), 2):
        return False
    contests, shares_of_turns = zip(*pairs, strict=True)
    return bool(
        min(shares_of_turns) >= _NEARLY_ALL
        and min(contests) >= _NEARLY_ALL * max(contests)
        and 2 * sum(contests) == sum(row["matches"] for row in group)
    )


def shortfalls(
    reader: Reader, board: Sequence[Row], shown: Selection, kind: str
) -> list[tuple[Row, int, int]]:
    """The rows that lack a `kind` of result where others have one: their turns, and of how many."""
    rows = {row["model_id"]: row for row in board}
    query = _COVERAGE.format(kind=OF_KIND[kind], selected=SELECTED)
    found = list(reader.sql_rows(query, shown.parameters | {"judge": board[0]["judge_id"]}))
    short = {id_: (own, wanted) for id_, own, wanted in found if own < _NEARLY_ALL * wanted}
    if kind == "match" and len(short) == len(found):
        return []  # Sparse pairing leaves every model short, by design.
    return [(row, *short[id_]) for id_, row in rows.items() if id_ in short]
