-- Grain: that of names, without the hidden ones. Every view but those of bills is built on this.
create or replace view _store.labels as
select * exclude (is_hidden) from _store.names where not is_hidden;
