-- Grain: one row per (run_id, role, name).
-- wanted  the results that the run wanted from this model or judge
-- ok      those that are ok now, whichever run paid for them
create or replace view progress as
select
    run_id, role, label as name,
    count(*) as wanted,
    count(*) filter (where status = 'ok') as ok
from _store.wanted
join _store.labels on id = caller_id
group by run_id, role, label;
