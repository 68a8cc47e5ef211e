-- Grain: one row per (role, name): how long each model and judge took to reply, over all runs.
-- median, p95  the median and the 95th percentile, in seconds, without any wait for a rate limit
-- calls        the replies that they rest on. Batched calls, and those with no reply, are left out.
--              Each step of a model that runs tools is a call
create or replace view latency as
select
    role, label as name, median(seconds::double) as median,
    quantile_cont(seconds::double, 0.95) as p95, count(*) as calls
from _store.replies
join _store.labels on id = caller_id
where seconds is not null and not batched and not is_earlier
group by role, label;
