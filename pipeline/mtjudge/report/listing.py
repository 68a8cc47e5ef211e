"""Every result behind the figures, without its text, the most telling first."""

from typing import Any, NamedTuple

import pyarrow

from mtjudge.analysis.scope import scale_of
from mtjudge.store.reader import Reader

# Two judges' grades disagree from this share of the scale: 2 points, on one from 1 to 10.
_GRADES_APART = 0.22

_QUERY = """
with scales as (
    select
        unnest($benches::varchar[]) as bench, unnest($judges::varchar[]) as judge,
        unnest($lows::double[]) as low, unnest($highs::double[]) as high
),
graded as (
    select
        'grade' as kind, bench, judge, question_id, category, turn, model,
        coalesce(format('{:g}', score), status) as outcome, status <> 'ok' as failed,
        (score - low) / (high - low) as share, coalesce(strlen(text), 0) as size
    from grades join scales using (bench, judge)
),
paired as (
    select
        'match' as kind, bench, judge, question_id, category, turn,
        model_a as model, model_b as opponent,
        coalesce(matches.winner, min(nullif(status, 'ok')), 'missing') as outcome,
        matches.winner is null as failed, not any_value(consistent) as flipped,
        coalesce(sum(strlen(text)), 0)::bigint as size
    from verdicts
    left join matches using (bench, judge, model_a, model_b, question_id, turn, category)
    group by bench, judge, question_id, category, turn, model_a, model_b, matches.winner
    union all by name
    select
        'vote' as kind, bench, voter_group as judge, question_id, category, turn,
        model_a as model, model_b as opponent, winner as outcome, false as failed, 0 as size
    from votes
),
listed as (
    select *, greatest(share - min(share) over same, max(share) over same - share) > $apart
        as disputed
    from graded window same as (partition by bench, question_id, turn, model)
    union all by name
    select *, not failed
        and min(if(failed, null, outcome)) over same <> max(if(failed, null, outcome)) over same
        as disputed
    from paired window same as (partition by bench, question_id, turn, model, opponent)
    union all by name
    select
        'answer' as kind, bench, question_id, category, turn, model, status as outcome,
        true as failed, 0 as size
    from answers where status <> 'ok'
),
-- Each cell of the report gets its turn, with each kind of outcome in it. All cells favour the same
-- questions, so that their transcripts share answers.
placed as (
    select *, row_number() over (
        partition by
            bench, judge, kind, model, coalesce(opponent, category), flipped,
            if(kind = 'grade', (share > 0.5)::varchar, outcome)
        order by size = 0, disputed desc, abs(share - 0.5) desc, hash(question_id), turn
    ) as place
    from listed
    where bench in (select label from benches where is_current)
)
select
    kind, bench, judge, question_id, turn, model, opponent, outcome, failed,
    coalesce(flipped, false) as flipped, coalesce(disputed, false) as disputed, size,
    sum(size) over (partition by bench, question_id, turn, model, opponent)::bigint as case_size
from placed
order by
    if(size = 0 and not failed, 4 * place, place), not failed, kind,
    hash(bench, judge, question_id, turn, model, opponent, outcome)
"""


class Case(NamedTuple):
    """What one transcript shows: an answer or two, and all that was said of them."""

    bench: str
    question_id: str
    turn: int
    model: str
    opponent: str | None


def list_results(reader: Reader) -> pyarrow.Table:
    versions = reader.versions()
    scales = [
        (bench.label, judge.label, *scale_of(bench, judge))
        for bench in versions.benches(None)
        for judge in versions.by_id.values()
        if judge.kind == "judge"
    ]
    names = ("benches", "judges", "lows", "highs")
    columns = {name: [scale[n] for scale in scales] for n, name in enumerate(names)}
    return reader.sql_table(_QUERY, columns | {"apart": _GRADES_APART})


def packed(reader: Reader, results: pyarrow.Table, most: int | None = None) -> dict[str, Any]:
    """By column, each as its distinct values and an index into them: a tenth of the size."""
    kept, columns = results.slice(0, most).drop_columns(["size", "case_size"]), {}
    for name in kept.column_names:
        coded = kept[name].combine_chunks().dictionary_encode(null_encoding="encode")
        columns[name] = {"values": coded.dictionary.to_pylist(), "at": coded.indices.to_pylist()}
    questions = reader.sql_dicts(
        "select bench, question_id, category, list_transform(turns, lambda t: t[:160]) as openings"
        " from questions where bench in (select label from benches where is_current)"
    )
    return {"columns": columns, "total": results.num_rows, "questions": list(questions)}
