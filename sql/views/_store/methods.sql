-- Grain: one row per bench_id: how its figures are made.
-- by_worst_turn      a question scores its lowest turn, and every category weighs the same
-- pairs_by_category  it has, or was run with, a baseline for each category
create or replace view _store.methods as
select
    id as bench_id,
    (definition ->> '$.defaults.scale[0]')::double as scale_min,
    (definition ->> '$.defaults.scale[1]')::double as scale_max,
    (definition ->> '$.defaults.scoring') = 'worst-turn' as by_worst_turn,
    len(json_keys(definition, '$.defaults.baselines')) > 1 or id in (
        select bench_id
        from _store.runs
        join _store.run_lineups using (run_id)
        where categories is not null
    ) as pairs_by_category
from _store.definitions
where kind = 'bench';
