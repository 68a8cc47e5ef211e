-- Grain: one row per (run_id, question_key, turn, judge_id, model_id, opponent_id): each result that
-- a run wanted. To find what is missing, count these and those of delivered. A join of the two would
-- hold the whole run in memory.
create or replace view _store.wanted as
select run_id, question_key, turn, judge_id, model_id, opponent_id, caller_id, role, name
from _store.scopes
join _store.bench_turns using (bench_id, question_key)
join _store.called_lineups using (run_id)
where categories is null or list_contains(categories, category)
union all
select run_id, question_key, turn, judge_id, model_id, opponent_id, id, role, label
from _store.run_picks
join _store.labels on id = case judge_id when 0 then model_id else judge_id end;
