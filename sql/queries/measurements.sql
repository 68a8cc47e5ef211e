-- name: runs_of
-- The runs that asked a model. `can_go_on` says that running again would make calls.
select
    started_at, status,
    status <> 'incomplete' or run_id in (select run_id from _store.run_stops) or exists (
        from _store.results
        where status = 'failed' and model_id in (
            select model_id from _store.run_lineups where run_lineups.run_id = runs.run_id
        )
    ) as can_go_on
from _store.runs
where run_id in (select run_id from _store.run_lineups where model_id = $model and judge_id = 0)
order by run_id;

-- name: accepted_ids
select distinct model_id from _store.acceptances;
