-- Grain: one row per (bench, judge, model, question_id, turn, sample).
-- text  the judge's whole reply, also where no score could be read from it; or a check's reason
-- passed  NULL where the judge has no pass mark, or gave no score
-- score   on the judge's scale; a pass is 1, and criteria give the share that is met
-- truncated  the judge's reply was cut off, or is not known to be whole
create or replace view grades as
select
    bench, judge, model, question_id, turn, status, score,
    coalesce(reply, if(status = 'ok', message, null)) as text, call_id,
    attempt, category, truncated, cause, message, sample,
    score >= (definition ->> 'pass_mark')::double as passed
from _store.judgments
join (select id as judge_id, definition from _store.definitions) using (judge_id)
where opponent_id = 0;
