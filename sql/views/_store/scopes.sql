-- Grain: one row per (run_id, bench_id, question_key): the questions that a figure is taken over.
-- run_id  0 for the whole bench, here and in every view that is built on this one
create or replace view _store.scopes as
select 0 as run_id, bench_id, question_key from _store.bench_questions
union all
select run_id, bench_id, unnest(question_keys) from _store.runs;
