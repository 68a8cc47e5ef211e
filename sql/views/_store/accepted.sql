-- Grain: one row per time that a model's results were accepted on a bench.
-- is_standing  it is the latest for the model's name and the bench's, whatever their versions
create or replace view _store.accepted as
select
    model_id, bench.name as bench_name, accepted_at, accepted_by, note,
    row_number() over (
        partition by bench.name, model.name order by accepted_at desc, acceptances.rowid desc
    ) = 1 as is_standing
from _store.acceptances
join _store.definitions as model on model.id = model_id
join _store.definitions as bench on bench.id = bench_id;
