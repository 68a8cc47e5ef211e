-- Grain: one row per bench_id: how its figures are made.
-- by_worst_turn     a question scores its lowest turn, and every category weighs the same
-- one_order         each pair is judged in one order, so its verdicts make no matches
-- wrong_references  the ids of the questions whose reference is reported wrong
create or replace view _store.methods as
select
    id as bench_id,
    (definition ->> '$.defaults.scale[0]')::double as scale_min,
    (definition ->> '$.defaults.scale[1]')::double as scale_max,
    (definition ->> '$.defaults.scoring') in ('worst-turn', 'category-mean') as by_worst_turn,
    (definition ->> '$.defaults.weighted')::boolean as weighted,
    coalesce((definition ->> '$.defaults.orders') = 'one', false) as one_order,
    (definition -> '$.defaults.wrong_references')::varchar[] as wrong_references
from _store.definitions
where kind = 'bench';
