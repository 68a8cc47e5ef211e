-- Grain: that of wanted, for the results that are stored now, usable or not.
create or replace view _store.delivered as
select results.*, run_id, caller_id, role, name
from _store.results as results
join _store.called_lineups using (judge_id, model_id, opponent_id, sample)
join _store.questions using (question_key)
semi join _store.scopes using (run_id, question_key)
where turn between first_turn and len(turns)
    and (categories is null or list_contains(categories, category))
union all
select results.*, run_id, caller_id, role, name
from _store.results as results
join _store.called_picks using (question_key, turn, judge_id, model_id, opponent_id, sample);
