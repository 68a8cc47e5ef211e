-- Grain: one row per (name, version) of a model.
-- label  what the other views call it: the bare name if it is current, else NAME@vN
-- name   its name, whatever the version
create or replace view models as
select
    d.name, d.version, d.is_current,
    min(created_at) over (partition by d.name, d.version) as created_at, definition, label,
    if((meta -> '$."(matrix)"') is null, meta, json_merge_patch(meta, '{"(matrix)": null}')) as meta
from _store.definitions as d
join _store.labels using (id)
where d.kind = 'model' and d.name not like '(probe) %'
qualify not is_earlier;
