-- Grain: one row per (bench_id, slice, part, question_key, turn).
-- The ways to cut a bench, so that a figure is defined once for all of them.
-- slice  all, category, tag, turn, or sound: all but the questions with a wrong reference
-- part   the category, the tag or the turn; else empty
create or replace view _store.slices as
select bench_id, question_key, turn, category, 'all' as slice, '' as part from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'category', category from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'tag', unnest(list_distinct(tags))
from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'turn', turn::varchar from _store.bench_turns
union all
select bench_id, question_key, turn, category, 'sound', ''
from _store.bench_turns
join _store.methods using (bench_id)
where not list_contains(wrong_references, question_id);
