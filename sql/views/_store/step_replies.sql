-- Grain: one row per call_id that is an earlier step of an answer: the bill of the reply in use.
create or replace view _store.step_replies as
select call_id, run_id, cost_usd, cache_saving_usd, tier_saving_usd, batched
from _store.replies
where ending = 'tool_call' and call_id in (select unnest(earlier_steps) from _store.results)
qualify row_number() over (partition by call_id order by is_spare is true, attempt desc) = 1;
