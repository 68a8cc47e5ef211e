-- Grain: one row per (run_id, bench_id, judge_id, model_id, question_key, turn, sample): each grade
-- that was asked of a judge with a pass mark.
-- passed     NULL where there is no score
-- has_where  the judge is for some rows only
create or replace view _store.passes as
select
    run_id, bench_id, judge_id, model_id, question_key, turn, sample, bench, judge, model,
    score >= pass_mark as passed, status is not null as is_stored, pass_mark, has_where
from _store.asked
join (
    select
        id as judge_id, (definition ->> '$.pass_mark')::double as pass_mark,
        (definition ->> '$.where') is not null as has_where
    from _store.definitions
) using (judge_id)
left join _store.results using (question_key, turn, judge_id, model_id, opponent_id, sample)
where models_of = run_id and opponent_id = 0 and pass_mark is not null and bench is not null;
