-- Grain: that of run_picks, with the model or judge that is called for each, as in called_lineups.
create or replace view _store.called_picks as
select run_picks.*, id as caller_id, role, version_label as name
from _store.run_picks as run_picks
join _store.labels on id = case judge_id when 0 then model_id else judge_id end
where model_id not in (select id from _store.names where is_hidden)
    and opponent_id not in (select id from _store.names where is_hidden);
