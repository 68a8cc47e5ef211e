-- Grain: one row per (run_id, role, name).
-- wanted  the results that the run wanted from this model or judge
-- ok      those that are ok now, whichever run paid for them
create or replace view progress as
select run_id, role, name, sum(wanted)::bigint as wanted, sum(ok)::bigint as ok
from _store.tallies
group by run_id, role, name;
