-- Grain: one row per time that a model's results were accepted on a bench.
-- model        the model's name, whatever its version
-- results      the label of the accepted results, NAME@vN#M, which `compare` takes
-- measurement  the day or label that they were measured under, or NULL
-- is_standing  it is the latest for this model and bench, so `gate` holds the model against it
-- bench        the bench that they were accepted on
-- accepted_at  when, in UTC
-- accepted_by  who accepted them
-- note         what they wrote about it, or NULL
create or replace view acceptances as
select
    bench_name as bench, name as model,
    name || '@v' || version || '#' || measurement_number as results,
    measurement, accepted_at, accepted_by, note, is_standing
from _store.accepted
join _store.labels on id = model_id;
