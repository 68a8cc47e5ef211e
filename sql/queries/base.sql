-- name: models_of
-- The measurements whose answers a run wanted or judged.
select distinct unnest([model_id, opponent_id]) as id from _store.run_lineups where run_id = $run
except select 0;
