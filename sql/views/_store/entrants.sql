-- Grain: one row per (models_of, run_id, model_id): the models that a figure is taken for.
-- models_of   the run whose models these are; 0 for every model
-- run_id      the run whose questions count, as in scopes: that same run, or 0
-- is_history  an earlier measurement outside its own runs. It can be compared, but is on no board
-- The views that are built on this one join it, and the labels, before they aggregate, and then
-- group and join by both. That is what takes a filter on a name or a run down to the tables.
create or replace view _store.entrants as
select 0 as models_of, 0 as run_id, id as model_id, label as model, is_earlier as is_history
from _store.labels
where kind = 'model'
union all
select run_id, if(on_whole_bench, 0, run_id), model_id, label, false
from (select distinct run_id, model_id from _store.run_lineups)
join _store.labels on id = model_id
cross join (values (true), (false)) as kinds(on_whole_bench);
