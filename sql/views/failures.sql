-- Grain: one row per (run_id, role, name, status, cause): what a run wanted that is not ok now.
-- status   missing where no call was made; `cause` is then why the run stopped this caller, if it did
-- message  one example, as is question_id
create or replace view failures as
with explained as (
    select
        run_id, caller_id, status, question_id,
        case status when 'missing' then stop.cause else wanted.cause end as cause,
        case status when 'missing' then stop.message else wanted.message end as message
    from _store.wanted as wanted
    left join _store.run_stops as stop using (run_id, caller_id)
    where status <> 'ok'
)
select
    run_id, role, label as name, status, cause,
    count(*) as results,
    min(question_id) as question_id,
    arg_min(message, question_id) as message
from explained
join _store.labels on id = caller_id
group by run_id, role, label, status, cause;
