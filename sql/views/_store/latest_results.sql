-- Grain: that of shown_results, without those of an earlier measurement. An audit of a judge reads
-- these, so that a model that is measured every night counts once.
create or replace view _store.latest_results as
with left_out as (select id from _store.names where is_hidden or is_earlier)
select results.*
from _store.results as results
anti join left_out as judge on judge.id = judge_id
anti join left_out as model on model.id = model_id
anti join left_out as opponent on opponent.id = opponent_id;
