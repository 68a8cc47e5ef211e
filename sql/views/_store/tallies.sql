-- Grain: one row per row of wanted, and one per row of delivered, to be summed.
create or replace view _store.tallies as
select
    run_id, question_key, judge_id, model_id, opponent_id, caller_id, role, name,
    1 as wanted, 0 as stored, 0 as ok
from _store.wanted
union all
select
    run_id, question_key, judge_id, model_id, opponent_id, caller_id, role, name,
    0, 1, (status = 'ok')::int
from _store.delivered;
