-- Grain: one row per bench_id: how its figures are made.
-- by_worst_turn      a question scores its lowest turn, and every category weighs the same
-- pairs_by_category  it has, or was run with, a baseline for each category
-- wrong_references   the ids of the questions whose reference is reported wrong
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
        where len(categories) > 0
    ) as pairs_by_category,
    (definition ->> '$.defaults.weighted')::boolean as weighted,
    (definition -> '$.defaults.wrong_references')::varchar[] as wrong_references
from _store.definitions
where kind = 'bench';
