-- name: models
-- The models of each judge's last run on each current bench, where an earlier run had both too.
-- old_id  what the model's name stood for when it was last run before that; NULL if it never was
with entered as (
    select distinct
        bench_id, judge_id, run_id, len(question_keys) as questions,
        unnest([model_id, opponent_id]) as model_id, opponent_id = 0 as is_graded
    from _store.run_lineups join _store.runs using (run_id)
    where judge_id in (select id from _store.labels)
        and bench_id in (select id from _store.labels where is_current)
),
last_runs as (
    select *, lag(run_id) over own as run_before, lag(questions) over own as questions_before
    from (select distinct bench_id, judge_id, run_id, questions from entered)
    window own as (partition by bench_id, judge_id order by run_id)
    qualify lead(run_id) over own is null and run_before is not null
),
named as (
    select bench_id, judge_id, run_id, model_id, name, is_hidden, bool_or(is_graded) as is_graded
    from entered join _store.names on id = model_id
    group by all
)
select
    last_runs.*, new.model_id, new.is_graded,
    arg_max(old.model_id, (old.run_id, old.model_id = new.model_id)) as old_id
from last_runs
join named as new using (bench_id, judge_id, run_id)
left join named as old
    on old.bench_id = new.bench_id and old.judge_id = new.judge_id and old.name = new.name
        and old.run_id < new.run_id
where not new.is_hidden
group by all
order by last_runs.bench_id, last_runs.judge_id, new.model_id;
