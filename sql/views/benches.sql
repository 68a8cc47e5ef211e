-- Grain: one row per (name, version) of a bench.
-- label  what the other views call it: the bare name if it is current, else NAME@vN
-- name   its name, whatever the version
create or replace view benches as
select d.name, d.version, d.is_current, created_at, definition, label
from _store.definitions as d
join _store.labels using (id)
where d.kind = 'bench';
