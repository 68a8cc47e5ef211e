-- Grain: one row per judge_id that plays each match in one order, on any bench but an audit's own.
create or replace view _store.one_order_judges as
select id as judge_id
from _store.definitions
where kind = 'judge' and (definition ->> '$.orders') = 'one';
