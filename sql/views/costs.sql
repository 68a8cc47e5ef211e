-- Grain: one row per (run_id, role, name).
-- cost_usd  of the priced calls only, so read it with unpriced_calls; NULL if none has a price
create or replace view costs as
select
    run_id, role, name,
    count(*) as calls,
    sum(input_tokens)::bigint as input_tokens,
    sum(output_tokens)::bigint as output_tokens,
    fsum(cost_usd) as cost_usd,
    count(*) - count(cost_usd) as unpriced_calls,
    sum(cached_tokens)::bigint as cached_tokens,
    sum(cache_write_tokens)::bigint as cache_write_tokens,
    sum(reasoning_tokens)::bigint as reasoning_tokens
from calls
group by run_id, role, name;
