-- Grain: one row per (pool, run_id, rival_id, bench_id, judge_id, model_id, opponent_id).
-- The sets of pairings that win rates are taken over.
-- pool  all: every opponent; current: current versions; rival: the one opponent rival_id;
--       run: the models of run_id
create or replace view _store.pools as
select
    'all' as pool, 0 as run_id, 0 as rival_id, bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
where opponent_id <> 0
union all
select 'current', 0, 0, bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
join _store.labels as model on model.id = model_id and model.is_current
join _store.labels as opponent on opponent.id = opponent_id and opponent.is_current
union all
select 'rival', 0, opponent_id, bench_id, judge_id, model_id, opponent_id, categories
from _store.lineups
where opponent_id <> 0
union all
select 'run', run_id, 0, bench_id, judge_id, model_id, opponent_id, categories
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
