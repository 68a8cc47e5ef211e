-- After the first, each query gives an excerpt's rows for the table of its name.

-- name: contents
-- The ids of $models with those of the judges and benches, and 0 for nobody; then the questions.
with kept as (
    select id from _store.labels
    where if(kind = 'model', list_contains($models::int[], id), $run = 0 or id in (
        select unnest([bench_id, judge_id]) from _store.run_lineups join _store.runs using (run_id)
        where run_id = $run
    ))
)
select
    (select list_append(list(id), 0) from kept),
    (
        select list(distinct question_key) from _store.scopes
        where run_id = $run and bench_id in (from kept)
    );

-- name: definitions
-- A report shows current versions. So those that were asked for become current, under their labels.
select definitions.* replace (
    if(is_asked_for, label, name) as name, is_current or is_asked_for as is_current
)
from _store.definitions as definitions
join (select id, label, kind = 'model' or $run <> 0 as is_asked_for from _store.labels) using (id)
where list_contains($ids::int[], id);

-- name: questions
from _store.questions
semi join (from _store.bench_questions where list_contains($ids::int[], bench_id))
    using (question_key);

-- name: bench_questions
from _store.bench_questions where list_contains($ids::int[], bench_id);

-- name: runs
-- A run's command may name other models.
select * replace (null::varchar as command)
from _store.runs
where $run in (0, run_id) and list_contains($ids::int[], bench_id)
    and run_id in (select run_id from _store.run_lineups where list_contains($models::int[], model_id));

-- name: run_lineups
from _store.run_lineups
where $run in (0, run_id) and list_has_all($ids::int[], [judge_id, model_id, opponent_id]);

-- name: run_picks
from _store.run_picks
where $run in (0, run_id) and list_has_all($ids::int[], [judge_id, model_id, opponent_id]);

-- name: run_stops
from _store.run_stops where $run in (0, run_id) and list_contains($ids::int[], caller_id);

-- name: results
from _store.results
where _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
    and list_contains($ids::int[], judge_id);

-- name: sources
from _store.sources
where _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
    and list_contains($ids::int[], judge_id);

-- name: votes
from _store.votes where _store.is_selected(question_key, model_id, opponent_id, $questions, $models);

-- name: skips
from _store.skips where _store.is_selected(question_key, model_id, opponent_id, $questions, $models);

-- name: ballots
from _store.ballots
where _store.is_selected(question_key, model_id, opponent_id, $questions, $models);

-- name: populations
from _store.populations where list_has_all($models::int[], [model_id, opponent_id]);

-- name: replies
-- Every attempt at the calls behind those results. No figure reads a reply's body.
select * exclude (body)
from _store.replies
where list_contains($ids::int[], caller_id) and call_id in (
    select unnest(list_append(earlier_steps, call_id)) from _store.results
    where _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
);

-- name: tool_results
from _store.tool_results
where call_id in (
    select unnest(earlier_steps) from _store.results
    where _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
);
