-- Grain: one row per (bench_id, slice, question_key, turn).
-- The ways to cut a bench, so that a figure is defined once for all of them.
-- slice  all, category or turn
-- part   the category or the turn; empty for all
create or replace view _store.slices as
select bench_id, question_key, turn, 'all' as slice, '' as part from _store.bench_turns
union all
select bench_id, question_key, turn, 'category', category from _store.bench_turns
union all
select bench_id, question_key, turn, 'turn', turn::varchar from _store.bench_turns;
