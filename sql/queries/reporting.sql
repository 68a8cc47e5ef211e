-- name: head_to_head
from head_to_head;

-- name: value
-- Score against cost, for the models whose answers all have a price.
from value_for_money where usd_per_1000_answers is not null;

-- name: costs
from total_costs order by cost_usd desc nulls last, name;

-- name: runs
from runs order by run_id desc;

-- name: judges_by_bench
-- The judges that have results on each current bench, the latest first.
select distinct bench, judge, judge_id from _store.bench_results
where judge_id <> 0 and bench in (select label from benches where is_current)
order by bench, judge_id desc;

-- name: definitions
-- Every version in $view, which is benches, judges or models.
select label, version, is_current, created_at, definition from query_table($view)
order by name, version desc;
