-- name: head_to_head
from head_to_head order by all;

-- name: value
-- Score against cost, for the models whose answers all have a price.
from value_for_money where usd_per_1000_answers is not null order by all;

-- name: costs
-- Whatever is hidden shares one row, with no role and no name.
select
    labels.role, label as name, sum(calls)::bigint as calls,
    sum(input_tokens)::bigint as input_tokens, sum(output_tokens)::bigint as output_tokens,
    fsum(cost_usd) as cost_usd, sum(unpriced_calls)::bigint as unpriced_calls
from total_costs
left join _store.labels as labels on labels.role = total_costs.role and label = total_costs.name
group by labels.role, label
order by fsum(cost_usd) desc nulls last, label;

-- name: runs
-- A run's labels and its sweep's path may name what the report leaves out.
select run_id, started_at, finished_at, status, bench, questions, mtjudge_version
from runs
order by run_id desc;

-- name: judges_by_bench
-- The judges that have results on each current bench, the latest first.
select distinct bench, judge, judge_id from _store.bench_results
where judge_id <> 0 and bench in (select label from benches where is_current)
order by bench, judge_id desc;

-- name: definitions
-- Every version in $view, which is benches, judges or models.
select label, version, is_current, created_at, definition from query_table($view)
order by name, version desc;
