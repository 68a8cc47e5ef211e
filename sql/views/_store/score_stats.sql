-- Grain: one row per (bench_id, judge_id, model_id, slice, part).
-- graded     turns with a score, of `expected` turns in the whole bench
-- questions  those that the score rests on
-- truncated  the model's answers that were cut off at the output cap
create or replace view _store.score_stats as
with per_stratum as (
    select
        bench_id, judge_id, model_id, slice, part,
        _mean(total, n) as mean,
        _clustered_se(total, n) as stratum_se,
        count(total) as questions,
        sum(graded) as graded,
        sum(expected) as expected,
        sum(truncated) as truncated
    from _store.question_scores
    group by bench_id, judge_id, model_id, slice, part, stratum
),
per_model as (
    select
        bench_id, judge_id, model_id, slice, part,
        avg(mean) as score,
        -- A stratum of one question has no error of its own; the strata's spread then stands in.
        case
            when count(stratum_se) = count(mean) then sqrt(sum(pow(stratum_se, 2))) / count(mean)
            else stddev_samp(mean) / sqrt(count(mean))
        end as se,
        sum(questions)::bigint as questions,
        sum(graded)::bigint as graded,
        sum(expected)::bigint as expected,
        sum(truncated)::bigint as truncated
    from per_stratum
    group by bench_id, judge_id, model_id, slice, part
),
on_scale as (
    select
        per_model.*,
        coalesce((definition ->> '$.scale[0]')::double, methods.scale_min) as scale_min,
        coalesce((definition ->> '$.scale[1]')::double, methods.scale_max) as scale_max
    from per_model
    join _store.methods as methods using (bench_id)
    join _store.definitions on id = judge_id
)
select
    on_scale.*,
    _interval_end(score, se, questions, scale_min) as ci_low,
    _interval_end(score, se, questions, scale_max) as ci_high,
    bench.label as bench, judge.label as judge, model.label as model
from on_scale
join _store.labels as bench on bench.id = bench_id
join _store.labels as judge on judge.id = judge_id
join _store.labels as model on model.id = model_id;
