-- The rows of the current benches against the current judges that have a pass mark.

-- name: rows
-- Each model's first rows, those that failed most first. A bench's models share $room between them.
with own as materialized (
    from _store.passes
    where run_id = 0 and bench in (select label from benches where is_current)
        and judge in (select label from judges where is_current)
        and model in (select label from models where is_current)
),
asked as (
    select
        bench_id, question_key, model_id, bench, model, turn, sample,
        count(*) filter (where not passed) as failed, count(*) - count(passed) as missing
    from own
    group by all
),
kept as (
    select
        asked.*, question_id, position,
        count(*) over whose as total,
        count(*) filter (where failed > 0) over whose as failing
    from asked
    join _store.bench_questions using (bench_id, question_key)
    join _store.questions using (question_key)
    window whose as (partition by bench, model)
    qualify row_number() over (whose order by failed desc, missing desc, position, turn, sample)
        <= greatest(10, $room // count(distinct model) over (partition by bench))
),
unmet as (
    select
        bench, judge, model, question_id, turn, sample,
        list(if(list_contains($private::varchar[], judge), name, criterion) order by position)
            as unmet
    from _store.named_criteria
    where not met
    group by all
)
select
    bench, model, question_id, kept.turn, sample, total, failing, failed,
    questions.turns[kept.turn][:160] as opening,
    list({judge: judge, passed: passed, score: score, unmet: unmet} order by judge_id) as cells
from kept
join own using (bench_id, question_key, model_id, bench, model, turn, sample)
join (select question_key, turns from _store.questions) as questions using (question_key)
left join (select question_key, turn, judge_id, model_id, sample, score from _store.results
    where opponent_id = 0) using (question_key, turn, judge_id, model_id, sample)
left join unmet using (bench, judge, model, question_id, turn, sample)
group by bench, model, question_id, kept.turn, sample, total, failing, failed, missing, position,
    opening
order by bench, failed desc, missing desc, position, kept.turn, sample, model;

-- name: criteria
-- How often each criterion is met, estimated as a pass rate is.
with marked as (
    select
        bench, judge, model, name as part, question_id as question_key, sample, met as passed,
        true as is_stored
    from _store.named_criteria
    where bench in (select label from benches where is_current)
        and judge in (select label from judges where is_current)
        and model in (select label from models where is_current)
)
select * rename (part as criterion) from _pass_rates('marked')
order by bench, judge, pass_rate, criterion, model;
