-- name: rename
update _store.definitions set name = $new, hashed_name = nullif(coalesce(hashed_name, name), $new)
where kind = $kind and name = $old;

-- name: set_job_work
update _store.jobs set work = $work where job_id = $job;

-- name: hide
update _store.definitions set is_hidden = $hidden where list_contains($ids::int[], id);

-- name: raters_of
-- The shown judges and groups of voters that are among these versions or have compared one of them,
-- on every version of a bench, with the fields of Rater.
with given as (
    select question_key, judge_id, '' as voter_group, model_id, opponent_id
    from _store.results where choice is not null
    union all
    select question_key, 0, _voter_group(voter), model_id, opponent_id from _store.votes
),
raters as (
    select distinct bench_id, judge_id, voter_group
    from given join _store.bench_questions using (question_key)
    where list_has_any([judge_id, model_id, opponent_id], $ids::int[])
        and judge_id in (select id from _store.labels union all select 0)
),
fits as (
    select *, false as style_control from raters
    union
    select bench_id, judge_id, voter_group, style_control
    from _store.ratings semi join raters using (bench_id, judge_id, voter_group)
)
select fits.*, coalesce(evidence, 0)
from fits left join _store.evidence using (bench_id, judge_id, voter_group, style_control)
order by all;

-- name: to_reprice
-- The replies of these versions that the provider gave no cost for, or 0, as a gateway does that
-- lacks the price. Bodies are needed only for the versions that are priced from the list.
select
    rowid as place, caller_id, received_at, batched, served_model, service_tier,
    input_tokens, output_tokens, cached_tokens, cache_write_tokens,
    coalesce(price_source <> 'provider', false) as had_our_price,
    if(list_contains($listed::int[], caller_id), body, null) as body
from _store.replies
where rowid >= $first and rowid < $end and list_contains($ids::int[], caller_id)
    and not coalesce(price_source = 'provider' and cost_usd > 0, false);

-- name: set_costs
update _store.replies as old
set
    cost_usd = new.cost_usd, price_source = new.price_source,
    cache_saving_usd = new.cache_saving_usd, tier_saving_usd = new.tier_saving_usd
from batch as new
where old.rowid = place
    and (old.cost_usd, old.price_source, old.cache_saving_usd, old.tier_saving_usd)
        is distinct from (new.cost_usd, new.price_source, new.cache_saving_usd, new.tier_saving_usd);

-- name: totals
-- A version's measurements are summed, under the id of the latest.
select
    latest_id, count(*) as calls, fsum(cost_usd) as cost_usd,
    count(*) - count(cost_usd) as unpriced_calls,
    count(*) filter (price_source = 'provider') as reported_calls,
    min(replies.rowid) as first_place, max(replies.rowid) as last_place
from _store.replies as replies
join (
    select id, arg_max(id, measurement_number) over (partition by kind, name, version) as latest_id
    from _store.definitions
) on id = caller_id
where list_contains($ids::int[], caller_id)
group by latest_id
order by latest_id;
