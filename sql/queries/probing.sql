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
