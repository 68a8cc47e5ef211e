-- Grain: one row per result that a run wanted, with what is stored for it now.
-- status  missing where nothing is stored
create or replace view _store.wanted as
with tasks as (
    select run_id, question_key, turn, judge_id, model_id, opponent_id, question_id
    from _store.scopes
    join _store.bench_turns using (bench_id, question_key)
    join _store.run_lineups using (run_id)
    where categories is null or list_contains(categories, category)
    union all
    select run_picks.*, question_id
    from _store.run_picks as run_picks
    join _store.questions using (question_key)
)
select
    tasks.*,
    case judge_id when 0 then model_id else judge_id end as caller_id,
    coalesce(status, 'missing') as status, cause, message
from tasks
left join _store.results using (question_key, turn, judge_id, model_id, opponent_id);
