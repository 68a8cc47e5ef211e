-- Grain: one row per (bench, model): what evaluating it has cost, every billed attempt and step included.
-- judging_usd  its grades, and half of each verdict that it is in
-- A call that serves several results is divided among them, so a bench's rows add up to its bill.
-- The sums are of priced calls only: read them with unpriced_calls.
-- answering_usd  its own answers, in US dollars
-- total_usd    answering_usd and judging_usd together
create or replace view candidate_costs as
with per_call as (
    select call_id, fsum(cost_usd) as cost_usd, count(*) - count(cost_usd) as unpriced
    from _store.replies
    group by call_id
),
uses as (
    select
        bench, call_id, judge_id <> 0 as is_judging,
        unnest([model_version, opponent_version]) as model
    from _store.bench_results
    union all
    select bench, unnest(earlier_steps), false, model_version
    from _store.bench_results
    where earlier_steps is not null
),
shares as (
    select *, cost_usd / count(*) over (partition by bench, call_id) as share_usd
    from uses
    join per_call using (call_id)
    where model is not null
)
select
    bench, model,
    fsum(share_usd) filter (where not is_judging) as answering_usd,
    fsum(share_usd) filter (where is_judging) as judging_usd,
    fsum(share_usd) as total_usd,
    count(distinct call_id) as calls,
    count(distinct call_id) filter (where unpriced > 0) as unpriced_calls
from shares
group by bench, model;
