-- Grain: one row, with the ids of the judges with `where` and the models of logs. They are for some
-- questions only, so they lack nothing on the rest.
create or replace view _store.limited as
select coalesce(list(id), []) as limited_ids
from _store.definitions
where (definition ->> '$.where') is not null or (definition ->> '$.imported') = 'conversations';
