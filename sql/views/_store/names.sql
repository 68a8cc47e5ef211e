-- Grain: one row per definition. An audit's own bench has none, which keeps it out of every figure.
-- version_label  the bare name for the version last run, and NAME@vN for the others
-- label          the same, but NAME@vN#M for an earlier measurement
-- is_earlier     its version has a later measurement, which stands for that version
-- It is a table, since one query may read it fifty times, and a view would be planned each time.
-- Whatever changes _store.definitions runs this again in the same transaction.
create or replace table _store.names as
select
    id, kind, name, version, is_current, is_hidden, measurement, measurement_number,
    measurement_number < max(measurement_number) over own as is_earlier,
    case kind when 'model' then 'candidate' else kind end as role,
    if(bool_or(is_current) over own, name, name || '@v' || version) as version_label,
    case
        when is_current then name
        when is_earlier then name || '@v' || version || '#' || measurement_number
        else name || '@v' || version
    end as label
from _store.definitions
where kind <> 'bench' or (definition ->> '$.source') <> 'probe'
window own as (partition by kind, name, version);
