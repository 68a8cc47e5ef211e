-- Grain: one row per (pool, pool_id, run_id, bench_id, judge_id, model_id, opponent_id).
-- The sets of pairings that win rates are taken over, on the questions of run_id.
-- pool  all: every opponent; current: current versions; rival: the one opponent pool_id;
--       run: the models of the run pool_id, both on the whole bench and on that run's questions
create or replace view _store.pools as
select
    'all' as pool, 0 as pool_id, 0 as run_id, bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
where opponent_id <> 0
union all
select 'current', 0, 0, bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
join _store.labels as model on model.id = model_id and model.is_current
join _store.labels as opponent on opponent.id = opponent_id and opponent.is_current
union all
select 'rival', opponent_id, 0, bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
where opponent_id <> 0
union all
select 'run', run_id, unnest([0, run_id]), bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
join _store.runs using (bench_id)
join (
    select run_id, list(distinct judge_id) as judges, list(distinct model_id) as models
    from _store.run_lineups
    group by run_id
) using (run_id)
where list_contains(judges, judge_id)
    and list_contains(models, model_id)
    and list_contains(models, opponent_id);
