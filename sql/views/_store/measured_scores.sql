-- Grain: one row per (run_id, bench_id, judge_id, model_id, slice, part), also for each earlier
-- measurement.
-- graded     grades with a score, of `expected` turns and samples in all, of which `wanted` were asked for
-- questions  those that the score rests on
-- truncated  the model's answers that were cut off at the output cap
create or replace view _store.measured_scores as
with per_stratum as (
    select
        run_id, bench_id, judge_id, model_id, slice, part, bench, judge, model, is_history,
        _mean(total, n) as mean,
        _clustered_se(total, n) as stratum_se,
        count(total) as questions,
        sum(graded) as graded,
        sum(expected) as expected,
        sum(wanted) as wanted,
        sum(truncated) as truncated,
        max(samples) as samples
    from _store.question_scores
    group by run_id, bench_id, judge_id, model_id, slice, part, bench, judge, model, is_history, stratum
),
per_model as (
    select
        run_id, bench_id, judge_id, model_id, slice, part, bench, judge, model, is_history,
        avg(mean) as score,
        _stratified_se(mean, stratum_se) as se,
        sum(questions)::bigint as questions,
        sum(graded)::bigint as graded,
        sum(expected)::bigint as expected,
        sum(wanted)::bigint as wanted,
        sum(truncated)::bigint as truncated,
        max(samples) as samples
    from per_stratum
    group by run_id, bench_id, judge_id, model_id, slice, part, bench, judge, model, is_history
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
    _interval_end(score, se, questions, scale_max) as ci_high
from on_scale;
