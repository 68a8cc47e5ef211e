-- Grain: one row per (bench, question_id).
-- turns      the user's messages, as a list
-- reference  an expected answer for each turn; an empty list where there is none
-- history    a fixed reply to each turn but the last; empty where the model's own are used
-- first_turn  the turns before it are only history
-- meta       the row's other columns, as the latest run read them
-- day        the UTC date of a recorded conversation; NULL for other questions
-- images     each image's turn, digest (its file's SHA-256), media_type, width and height
-- tools      the tools that the question offers, in OpenAI's form; NULL where it has none
-- system     the question's own system prompt, or NULL
-- context    the documents that the model and the judge are shown
-- tags       its tags, as a list
-- required_temperature  the temperature that replaces the bench's, or NULL
create or replace view questions as
select
    label as bench, question_id, category, turns, reference,
    system, context, history, first_turn, tags, required_temperature, meta, day,
    coalesce(images, []) as images, tools::json as tools
from _store.bench_questions
join _store.questions using (question_key)
join _store.labels on id = bench_id;
