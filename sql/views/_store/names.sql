-- Grain: one row per definition. An audit's own bench has none, which keeps it out of every figure.
-- label  the bare name for the version last run, NAME@vN for the others
create or replace view _store.names as
select
    id, kind, name, version, is_current, is_hidden,
    case kind when 'model' then 'candidate' else kind end as role,
    case when is_current then name else name || '@v' || version end as label
from _store.definitions
where kind <> 'bench' or (definition ->> '$.source') <> 'probe';
