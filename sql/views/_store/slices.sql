-- Grain: one row per (bench_id, slice, part, question_key, turn).
-- The ways to cut a bench, so that a figure is defined once for all of them.
-- slice  all, category, tag or turn
-- part   the category, the tag or the turn; empty for all
create or replace view _store.slices as
select bench_id, question_key, turn, category, 'all' as slice, '' as part from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'category', category from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'tag', unnest(list_distinct(tags))
from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'turn', turn::varchar from _store.bench_turns;
