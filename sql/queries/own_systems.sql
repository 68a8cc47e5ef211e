-- name: habits
-- What these versions' calls took and reported in the last 20 runs that made any, and how long their
-- answers are in rough tokens. A function or a service counts no tokens.
with own as not materialized (from _store.replies where list_contains($ids::int[], caller_id))
select
    count(*), avg(seconds), avg(strlen(content) / 4), stddev_samp(strlen(content) / 4),
    count(cost_usd), avg(cost_usd), coalesce(stddev_samp(cost_usd), 0)
from own
where run_id in (select distinct run_id from own order by run_id desc limit 20);
