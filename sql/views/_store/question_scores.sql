-- Grain: one row per (run_id, bench_id, judge_id, model_id, slice, part, question_key).
-- total, n  what the question adds to the mean of its stratum. Both are divided by its number of
--           samples, so that a question does not count for more because it was sampled more often
create or replace view _store.question_scores as
with per_sample as (
    select
        run_id, bench_id, judge_id, model_id, slice, part, question_key, bench, judge, model, sample,
        is_history, count(grade.turn) > 0 as is_stored,
        count(grade.score) as graded,
        count(*) as expected,
        count(asked.turn) as wanted,
        count(*) filter (where answer.truncated) as truncated,
        _question_total(grade.score, count(*), by_worst_turn) as total,
        _question_n(grade.score, count(*), by_worst_turn) as n,
        _stratum(category, by_worst_turn and slice <> 'turn') as stratum
    from (from _store.lineups where models_of = run_id and opponent_id = 0)
    join _store.methods using (bench_id)
    join _store.slices using (bench_id)
    join _store.scopes using (run_id, bench_id, question_key)
    left join (
        select run_id, question_key, turn, sample, bench_id, judge_id, model_id, bench, judge, model
        from _store.asked
        where models_of = run_id and opponent_id = 0
    ) as asked
        using (run_id, question_key, turn, sample, bench_id, judge_id, model_id, bench, judge, model)
    left join (
        select
            run_id, question_key, turn, sample, bench_id, judge_id, model_id, bench, judge, model,
            score
        from _store.scoped_results
        where models_of = run_id and judge_id <> 0 and opponent_id = 0
    ) as grade
        using (run_id, question_key, turn, sample, bench_id, judge_id, model_id, bench, judge, model)
    left join (
        select run_id, question_key, turn, sample, bench_id, model_id, bench, model, truncated
        from _store.scoped_results
        where models_of = run_id and judge_id = 0 and truncated and status = 'ok'
    ) as answer using (run_id, question_key, turn, sample, bench_id, model_id, bench, model)
    cross join _store.limited
    where asked.turn is not null or not list_has_any(limited_ids, [judge_id, model_id])
    group by
        run_id, bench_id, judge_id, model_id, slice, part, question_key, bench, judge, model, sample,
        is_history, category, by_worst_turn
)
select
    run_id, bench_id, judge_id, model_id, slice, part, question_key, bench, judge, model, stratum,
    is_history, sum(graded) as graded,
    sum(expected) as expected,
    sum(wanted) as wanted,
    sum(truncated) as truncated,
    max(sample) filter (where wanted > 0) as samples,
    sum(total) / max(if(is_stored, sample, 1)) as total,
    sum(n) / max(if(is_stored, sample, 1)) as n
from per_sample
group by
    run_id, bench_id, judge_id, model_id, slice, part, question_key, bench, judge, model, stratum,
    is_history;
