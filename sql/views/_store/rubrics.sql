-- Grain: one row per judge_id.
-- rubric  what the judge is asked about: its rubric, criteria or check. Two judges whose values
--         differ answer different questions. An imported judge counts as having none
create or replace view _store.rubrics as
select
    id as judge_id,
    json_extract_string(definition, ['$.rubric', '$.criteria', '$.check', '$.value'])::varchar
        as rubric
from _store.definitions
where kind = 'judge';
