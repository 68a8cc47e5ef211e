-- Grain: one row per (run_id, bench_id, judge_id, model_id, slice, part, question_key).
-- total, n  what the question adds to the mean of its stratum
create or replace view _store.question_scores as
select
    run_id, bench_id, judge_id, model_id, slice, part, question_key,
    count(grade.score) as graded,
    count(*) as expected,
    count(asked.turn) as wanted,
    count(*) filter (where answer.truncated) as truncated,
    _question_total(grade.score, count(*), by_worst_turn) as total,
    _question_n(grade.score, count(*), by_worst_turn) as n,
    _stratum(category, by_worst_turn and slice <> 'turn') as stratum
from _store.lineups
join _store.methods using (bench_id)
join _store.slices using (bench_id)
join _store.scopes using (bench_id, question_key)
left join (from _store.asked where opponent_id = 0) as asked
    using (run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id)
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
group by run_id, bench_id, judge_id, model_id, slice, part, question_key, category, by_worst_turn;
