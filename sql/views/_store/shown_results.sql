-- Grain: that of results, without those of a hidden judge or model.
create or replace view _store.shown_results as
with hidden as (select id from _store.definitions where is_hidden)
select results.*
from _store.results as results
anti join hidden as judge on judge.id = judge_id
anti join hidden as model on model.id = model_id
anti join hidden as opponent on opponent.id = opponent_id;
