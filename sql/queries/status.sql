-- name: last_run
select max(run_id), max(run_id) filter (where not starts_with(name, '(probe) qualify '))
from _store.runs
left join _store.definitions on id = bench_id;

-- name: callers
-- Progress, cost and failures for each model and judge of a run.
select
    run_id,
    if(runs.status = 'running' and not $alive, 'interrupted', runs.status) as run_status,
    role, name, wanted, ok, wanted - ok as missing,
    coalesce(calls, 0) as calls, input_tokens, output_tokens, cost_usd,
    coalesce(unpriced_calls, 0) as unpriced_calls,
    coalesce(failures, []) as failures,
    coalesce(unanswered_calls, 0) as unanswered_calls
from (from progress where run_id = $run)
join runs using (run_id)
left join (from costs where run_id = $run) using (run_id, role, name)
left join (
    select role, name, count(*) as unanswered_calls
    from unanswered_calls where run_id = $run group by role, name
) using (role, name)
left join (
    select role, name, list(
        {status: status, cause: cause, results: results, question_id: question_id, message: message}
        order by results desc, status, cause
    ) as failures
    from failures where run_id = $run group by role, name
) using (role, name)
where not starts_with(name, '(probe) answer ')
order by role, name;

-- name: command
-- The command that repeats a run, or NULL.
select max(command) from _store.runs where run_id = $run;

-- name: longest_cut_off
-- For each model and judge, the most output tokens in a reply that was cut off.
select role, version_label, max(output_tokens)
from _store.replies join _store.labels on id = caller_id
where ending = 'cut_off'
group by role, version_label;

-- name: total_spend
-- The calls of all runs, and what they cost.
select count(*) as calls, sum(cost_usd) as cost_usd, count(*) - count(cost_usd) as unpriced_calls
from calls;
