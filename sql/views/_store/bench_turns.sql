-- Grain: one row per (bench_id, question_key, turn) that is asked.
create or replace view _store.bench_turns as
select
    bench_id, question_key, question_id, category, tags,
    unnest(generate_series(first_turn, len(turns)))::integer as turn
from _store.bench_questions
join _store.questions using (question_key);
