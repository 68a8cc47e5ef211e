-- Grain: one row per (bench_id, judge_id, model_id, slice, part).
-- score      the mean over all graded turns
-- graded     turns with a score, of `expected` turns in the whole bench
-- truncated  the model's answers that were cut off at the output cap
create or replace view _store.score_stats as
with per_question as (
    select
        bench_id, judge_id, model_id, slice, part,
        sum(grade.score) as total,
        count(grade.score) as n,
        count(*) as expected,
        count(*) filter (where answer.truncated) as truncated
    from _store.lineups
    join _store.slices using (bench_id)
    left join (
        select question_key, turn, judge_id, model_id, score
        from _store.results
        where score is not null
    ) as grade using (question_key, turn, judge_id, model_id)
    left join (
        select question_key, turn, model_id, truncated
        from _store.results
        where judge_id = 0 and status = 'ok'
    ) as answer using (question_key, turn, model_id)
    where judge_id <> 0 and opponent_id = 0
    group by bench_id, judge_id, model_id, slice, part, question_key
),
per_model as (
    select
        bench_id, judge_id, model_id, slice, part,
        _mean(total, n) as score,
        _clustered_se(total, n) as se,
        count(total) as questions,
        sum(n)::bigint as graded,
        sum(expected)::bigint as expected,
        sum(truncated)::bigint as truncated
    from per_question
    group by bench_id, judge_id, model_id, slice, part
),
scales as (
    select
        id as bench_id,
        (definition ->> '$.defaults.scale[0]')::double as scale_min,
        (definition ->> '$.defaults.scale[1]')::double as scale_max
    from _store.definitions
    where kind = 'bench'
)
select
    per_model.*, scale_min, scale_max,
    _interval_end(score, se, questions, scale_min) as ci_low,
    _interval_end(score, se, questions, scale_max) as ci_high,
    bench.label as bench, judge.label as judge, model.label as model
from per_model
join scales using (bench_id)
join _store.labels as bench on bench.id = bench_id
join _store.labels as judge on judge.id = judge_id
join _store.labels as model on model.id = model_id;
