-- Grain: one row per (run_id, question_key, turn, judge_id, model_id, opponent_id, sample): each
-- result that a run wanted. To find what is missing, count these and those of delivered. A join of
-- the two would hold the whole run in memory.
create or replace view _store.wanted as
select run_id, question_key, turn, judge_id, model_id, opponent_id, sample, caller_id, role, name
from _store.scopes
join _store.bench_turns using (bench_id, question_key)
join _store.called_lineups using (run_id)
where categories is null or list_contains(categories, category)
union all
select run_id, question_key, turn, judge_id, model_id, opponent_id, sample, caller_id, role, name
from _store.called_picks;
