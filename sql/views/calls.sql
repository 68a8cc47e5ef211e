-- Grain: one row per (call_id, attempt): each billed reply, usable or not.
-- input_tokens   all of them; cached_tokens and cache_write_tokens are parts of it
-- output_tokens  all of them; reasoning_tokens is a part of it
-- call_id        the hash of the request
-- cost_usd       NULL where the price or the usage is unknown
-- price_source   provider, sweep or genai-prices
-- cache_saving_usd  what the provider's cache took off; below 0 for a write that waits to be read
-- adaptations    parameters that were dropped (null), renamed, or set by --max-tokens
-- body           all that the provider sent; {"$content": [start, end]} stands for that stretch of
--                content, and likewise for reasoning. NULL for a reply stored in format 1
-- service_tier   the tier that it was served at, such as standard or flex; NULL if not recorded
-- tier_saving_usd  what that tier took off the standard price; below 0 for a dearer tier
-- served_model   the model that the provider says it served
-- batched        whether it came in a batch
-- received_at    when it was stored, in UTC
-- content        the reply's whole text
-- reasoning      the reasoning, where the provider gave it apart from the content
create or replace view calls as
select
    call_id, attempt, run_id, role, version_label as name, served_model,
    input_tokens, output_tokens, cost_usd,
    cached_tokens, cache_write_tokens, reasoning_tokens, price_source, batched, cache_saving_usd,
    received_at, finish_reason, adaptations, content, reasoning, body::json as body,
    service_tier, tier_saving_usd
from _store.replies
join _store.names on id = caller_id;
