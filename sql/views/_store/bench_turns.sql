-- Grain: one row per (bench_id, question_key, turn).
create or replace view _store.bench_turns as
select
    bench_id, question_key, question_id, category,
    unnest(generate_series(1, len(turns)))::integer as turn
from _store.bench_questions
join _store.questions using (question_key);
