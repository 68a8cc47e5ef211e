-- Grain: one row per bench_id.
-- pairs_by_category  it has, or was run with, a baseline for each category
create or replace view _store.pairings as
select
    id as bench_id,
    len(json_keys(definition, '$.defaults.baselines')) > 1 or id in (
        select bench_id
        from _store.runs
        join _store.run_lineups using (run_id)
        where len(categories) > 0
    ) as pairs_by_category
from _store.definitions
where kind = 'bench';
