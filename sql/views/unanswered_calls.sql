-- Grain: one row per attempt that got no reply and may have been billed, as after a timeout.
-- No cost includes these, since none can be known. Under a budget each counted as its worst case.
-- call_id  the hash of the request
-- cause  why no reply came, as a short code
-- ended_at  when the attempt was given up, in UTC
create or replace view unanswered_calls as
select call_id, run_id, role, version_label as name, cause, ended_at
from _store.unanswered
join _store.names on id = caller_id;
