-- name: tool_results
select call_id, position, tool_function, tool_call, result
from _store.tool_results
where run_id >= $since and call_id in (select unnest($calls::varchar[]));

-- name: usual
-- How many calls an answer took, among those versions of a model that run tools.
select count(*), avg(1 + coalesce(len(earlier_steps), 0))
from _store.results
where judge_id = 0 and status = 'ok' and model_id in (
    select id from _store.definitions
    where list_contains($ids::int[], id) and (definition ->> 'run_tools') is not null
);
