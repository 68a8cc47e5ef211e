-- name: lists
-- Whole first answers that may hold a numbered list.
select question_key, text
from _store.latest_results
join _store.bench_questions using (question_key)
where bench_id = $bench and turn = 1 and sample = 1 and not truncated
    and regexp_matches(text, '(?m)^3[.)] ')
order by model_id, position;

-- name: commands
-- The commands that ran a judge, the latest first.
select command
from _store.runs
where command is not null
    and run_id in (select run_id from _store.run_lineups where judge_id = $judge)
order by run_id desc;

-- name: answers
select question_id, text
from _store.results
join _store.questions using (question_key)
semi join (from _store.scopes where run_id = $run) using (question_key)
semi join (from _store.run_lineups where run_id = $run) using (model_id)
where text is not null;

-- name: matches
-- How often the padded answer won, and how often an exact copy tied in both orders.
select
    count(*) filter (where starts_with(name, '(probe) padded') and points = 1),
    count(*) filter (where starts_with(name, '(probe) padded')),
    avg((points = 0.5 and consistent)::int) filter (where starts_with(name, '(probe) copy'))
from (from _store.outcomes where models_of = $run and run_id = $run)
semi join (from _store.run_lineups where run_id = $run) using (judge_id, model_id, opponent_id)
join _store.definitions on id = model_id;

-- name: replies
-- A model's reply to each of these questions that got one. It is blank if it cannot be used.
select question_id, if(status = 'ok' and truncated is not true, text, '')
from _store.results
join _store.questions using (question_key)
where model_id = $model and judge_id = 0 and status <> 'failed'
    and question_key in (select unnest($questions::bigint[]));

-- name: gaps
-- A row for each of $models. A question's score is the mean of its turns that have both grades.
with models as (select unnest($models::int[]) as model_id),
wordings as (
    select unnest($original::bigint[]) as question_key, true as is_original
    union all
    select unnest($reworded::bigint[]), false
),
turns as (
    select
        judge_id, model_id, question_id,
        avg(score) filter (where is_original) as original,
        avg(score) filter (where not is_original) as reworded
    from _store.results
    join wordings using (question_key)
    join _store.questions using (question_key)
    semi join models using (model_id)
    where judge_id = $judge and opponent_id = 0
    group by judge_id, model_id, question_id, turn
),
scores as (
    select judge_id, model_id, question_id, avg(original) as original, avg(reworded) as reworded
    from turns
    where turns.original is not null and turns.reworded is not null
    group by judge_id, model_id, question_id
)
select * replace (coalesce(questions, 0) as questions, coalesce(compared, 0) as compared)
from models
left join _store.wording_gaps('scores', $controls::int[], $span::double) using (model_id)
order by list_position($models::int[], model_id);
