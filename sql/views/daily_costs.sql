-- Grain: one row per (day, role, name), by the day in UTC on which each reply was stored.
-- The columns are those of costs.
-- day  the date in UTC
create or replace view daily_costs as
select
    received_at::date as day, role, name,
    count(*) as calls,
    sum(input_tokens)::bigint as input_tokens,
    sum(output_tokens)::bigint as output_tokens,
    fsum(cost_usd) as cost_usd,
    count(*) - count(cost_usd) as unpriced_calls
from calls
group by day, role, name;
