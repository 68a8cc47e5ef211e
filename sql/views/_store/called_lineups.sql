-- Grain: that of run_lineups, with the model or judge that is called for each lineup.
-- Those with a hidden judge or model are left out.
create or replace view _store.called_lineups as
select run_lineups.*, id as caller_id, role, version_label as name
from _store.run_lineups as run_lineups
join _store.labels on id = case judge_id when 0 then model_id else judge_id end
where model_id not in (select id from _store.names where is_hidden)
    and opponent_id not in (select id from _store.names where is_hidden);
