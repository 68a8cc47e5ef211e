-- Grain: one row per (bench, judge, model, question_id, turn, sample, position).
-- The judge's yes or no for each criterion of a grade. A grade that is not ok has no rows.
-- position   the criterion's place among those of its question, from 1
-- criterion  its text, with the row's columns filled in
-- reason     NULL where the judge gave none
-- met        whether the judge found it met
create or replace view criteria as
with marked as (
    select
        bench, judge, model, question_id, turn, sample,
        from_json(details, '[{"criterion": "varchar", "met": "boolean", "reason": "varchar"}]')
            as marks
    from _store.bench_results
    where judge_id <> 0 and status = 'ok' and details is not null and not is_history
)
select
    bench, judge, model, question_id, turn, sample,
    generate_subscripts(marks, 1)::integer as position, unnest(marks, recursive := true)
from marked;
