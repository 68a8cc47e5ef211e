-- name: open
-- The jobs whose sweeps are not complete, the latest first.
select job_id, file, work, question_ids, budget_usd
from _store.jobs where is_open order by job_id desc;

-- name: spend
-- What a job's live calls and closed batches count against its budget.
with own_runs as (
    select run_id, live_usd from _store.job_runs where job_id = $job
),
-- A run that had no budget kept no count, but it has its bills. No run is older than its job.
billed as (
    select run_id, sum(cost_usd) as billed_usd
    from _store.replies where run_id >= $job and not batched group by run_id
),
closed as (
    select run_id, sum(counted_usd) as batches_usd
    from _store.batches where run_id >= $job group by run_id
)
select
    list(run_id),
    coalesce(sum(greatest(live_usd, billed_usd) + coalesce(batches_usd, 0)), 0)
from own_runs
left join billed using (run_id)
left join closed using (run_id);
