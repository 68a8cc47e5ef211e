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

-- name: calls_not_kept
-- The answers that hold no tool call, though their replies do. Not every ending shows that.
select question_key, model_id, sample, turn
from _store.results
join _store.replies using (call_id, attempt)
where judge_id = 0 and status = 'ok' and results.details is null
    and model_id in (select unnest($models::int[]))
    and question_key in (select unnest($questions::bigint[]))
    and (ending = 'tool_call' or regexp_matches(body, '"functionCall": ?\{|"tool_calls": ?\[\{'));
