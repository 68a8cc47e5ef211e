-- name: total_spend
-- The calls of all runs, and what they cost.
select count(*) as calls, sum(cost_usd) as cost_usd, count(*) - count(cost_usd) as unpriced_calls
from calls;
