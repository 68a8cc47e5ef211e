-- Grain: one row per (bench, judge, model, question_id, turn).
-- text  the judge's whole reply, also where no score could be read from it
create or replace view grades as
select
    bench, judge, model, question_id, turn, status, score, content as text, call_id,
    attempt, category, truncated, cause, message
from _store.bench_results
left join _store.replies using (call_id, attempt)
where judge_id <> 0 and opponent_id = 0;
