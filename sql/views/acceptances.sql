-- Grain: one row per time that a model's results were accepted on a bench.
-- model        the model's name, whatever its version
-- results      the label of the accepted results, NAME@vN#M, which `compare` takes
-- measurement  the day or label that they were measured under, or NULL
-- is_standing  it is the latest for this model and bench, so `gate` holds the model against it
create or replace view acceptances as
select
    bench.name as bench, model.name as model,
    model.name || '@v' || model.version || '#' || model.measurement_number as results,
    model.measurement, accepted_at, accepted_by, note,
    row_number() over (
        partition by bench.name, model.name order by accepted_at desc, acceptances.rowid desc
    ) = 1 as is_standing
from _store.acceptances
join _store.names as model on model.id = model_id
join _store.names as bench on bench.id = bench_id
qualify not model.is_hidden;
