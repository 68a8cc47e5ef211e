-- Grain: one row per (bench, judge, model, question_id, turn, sample).
-- text  the judge's whole reply, also where no score could be read from it
create or replace view grades as
select
    bench, judge, model, question_id, turn, status, score, reply as text, call_id,
    attempt, category, truncated, cause, message, sample
from _store.judgments
where opponent_id = 0;
