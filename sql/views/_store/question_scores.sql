-- Grain: one row per (run_id, bench_id, judge_id, model_id, slice, part, question_key).
-- total, n  what the question adds to the mean of its stratum
create or replace view _store.question_scores as
select
    run_id, bench_id, judge_id, model_id, slice, part, question_key, bench, judge, model,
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
    select run_id, question_key, turn, bench_id, judge_id, model_id, bench, judge, model
    from _store.asked
    where models_of = run_id and opponent_id = 0
) as asked using (run_id, question_key, turn, bench_id, judge_id, model_id, bench, judge, model)
left join (
    select run_id, question_key, turn, bench_id, judge_id, model_id, bench, judge, model, score
    from _store.scoped_results
    where models_of = run_id and score is not null
) as grade using (run_id, question_key, turn, bench_id, judge_id, model_id, bench, judge, model)
left join (
    select run_id, question_key, turn, bench_id, model_id, bench, model, truncated
    from _store.scoped_results
    where models_of = run_id and judge_id = 0 and truncated and status = 'ok'
) as answer using (run_id, question_key, turn, bench_id, model_id, bench, model)
group by
    run_id, bench_id, judge_id, model_id, slice, part, question_key, bench, judge, model,
    category, by_worst_turn;
