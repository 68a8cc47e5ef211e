-- Grain: one row per run_id. The sums are of priced calls only.
-- reused        results that the run wanted and did not pay for: stored before, or sharing a call
-- reuse_usd     what those had cost. Each run counts them again, so do not add it up over runs
-- caching_usd   what providers' caches took off, less what writing to them added
-- batching_usd  the half that batches took off
-- tiers_usd     what flex took off the standard price, less what dearer tiers added
create or replace view savings as
with paid as (
    select
        run_id, count(*) as calls, fsum(cost_usd) as cost_usd,
        count(*) - count(cost_usd) as unpriced_calls,
        fsum(cache_saving_usd) as caching_usd,
        fsum(cost_usd) filter (where batched) as batching_usd,
        fsum(tier_saving_usd) as tiers_usd
    from _store.replies
    group by run_id
),
per_call as (
    select
        wanted.run_id, true as is_last, any_value(cost_usd) as cost_usd,
        count(*) - max((reply.run_id = wanted.run_id)::int) as free_uses
    from _store.delivered as wanted
    join _store.replies as reply using (call_id, attempt)
    where reply.run_id <= wanted.run_id
    group by wanted.run_id, call_id
    union all
    select
        wanted.run_id, false, any_value(cost_usd), count(*) - max((step.run_id = wanted.run_id)::int)
    from (select run_id, unnest(earlier_steps) as call_id from _store.delivered) as wanted
    join _store.step_replies as step using (call_id)
    where step.run_id <= wanted.run_id
    group by wanted.run_id, call_id
),
reuse as (
    select
        run_id, (sum(free_uses) filter (is_last))::bigint as reused,
        fsum(free_uses * cost_usd) as reuse_usd
    from per_call
    group by run_id
)
select
    run_id, coalesce(calls, 0) as calls, cost_usd, coalesce(unpriced_calls, 0) as unpriced_calls,
    coalesce(reused, 0) as reused, reuse_usd,
    coalesce(caching_usd, 0) as caching_usd, coalesce(batching_usd, 0) as batching_usd,
    coalesce(tiers_usd, 0) as tiers_usd
from _store.runs
left join paid using (run_id)
left join reuse using (run_id);
