-- Grain: that of criteria.
-- name  the criterion as its judge states it, before a row's columns are filled in
create or replace view _store.named_criteria as
with stated as (
    select label as judge, list_transform(
        (definition -> '$.criteria')::varchar[], lambda t: trim(regexp_replace(t, '\s+', ' ', 'g'))
    ) as written
    from _store.definitions join _store.labels using (id)
)
select
    criteria.*,
    if(list_contains(written, criterion), criterion, coalesce(nullif(array_to_string(list_filter(
        written, lambda t: '{' in t and criterion like regexp_replace(t, '\{[^{}]*\}+', '%', 'g')
    ), ' / '), ''), 'The row''s own criteria')) as name
from criteria
join stated using (judge);
