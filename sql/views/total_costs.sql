-- Grain: one row per (role, name): each model and judge over all runs.
-- The columns are those of costs.
create or replace view total_costs as
select
    role, name,
    sum(calls)::bigint as calls,
    sum(input_tokens)::bigint as input_tokens,
    sum(output_tokens)::bigint as output_tokens,
    fsum(cost_usd) as cost_usd,
    sum(unpriced_calls)::bigint as unpriced_calls
from costs
group by role, name;
