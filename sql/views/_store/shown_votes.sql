-- Grain: that of votes, without those on a hidden model.
create or replace view _store.shown_votes as
from _store.votes
where model_id not in (select id from _store.names where is_hidden)
    and opponent_id not in (select id from _store.names where is_hidden);
