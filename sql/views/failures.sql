-- Grain: one row per (run_id, role, name, status, cause): what a run wanted that is not ok now.
-- status   missing where no call was made; `cause` is then why the run stopped this caller, if it did
-- message  one example
-- results  how many results are so
-- question_id  one example
create or replace view failures as
with missing as (
    select run_id, caller_id, role, name, question_key, sum(wanted - stored) as results
    from _store.tallies
    group by run_id, caller_id, role, name, question_key
    having results > 0
),
explained as (
    select run_id, role, name, question_key, 'missing' as status, cause, message, results
    from missing
    left join _store.run_stops using (run_id, caller_id)
    union all
    select run_id, role, name, question_key, status, cause, message, 1
    from _store.delivered
    where status <> 'ok'
)
select
    run_id, role, name, status, cause,
    sum(results)::bigint as results,
    min(question_id) as question_id,
    arg_min(message, question_id) as message
from explained
join _store.questions using (question_key)
group by run_id, role, name, status, cause;
