-- Grain: one row per (run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id): each
-- grade or verdict that the run asked for, or that is stored for its questions, usable or not.
-- run_id  0 for what any run asked for. Of a lineup that was only imported, that is the whole bench.
create or replace view _store.asked as
with runs as (
    -- Runs on the same questions are read once, so that years of nightly runs add no work.
    select run_id, bench_id, min(run_id) over (partition by bench_id, question_keys) as first_alike
    from _store.runs
),
planned as (
    select distinct
        unnest([run_id, 0]) as run_id, first_alike as scope_id,
        bench_id, judge_id, model_id, opponent_id, categories
    from _store.run_lineups
    join runs using (run_id)
    union all
    select 0, 0, bench_id, judge_id, model_id, opponent_id, categories
    from _store.lineups
    anti join (from _store.run_lineups join runs using (run_id))
        using (bench_id, judge_id, model_id, opponent_id)
),
tasks as (
    select run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id
    from planned
    join (select run_id as scope_id, bench_id, question_key from _store.scopes)
        using (scope_id, bench_id)
    join _store.bench_turns using (bench_id, question_key)
    where categories is null or list_contains(categories, category)
    union all
    select unnest([run_id, 0]), bench_id, question_key, turn, judge_id, model_id, opponent_id
    from _store.run_picks
    join runs using (run_id)
    union all
    select run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id
    from _store.results
    join _store.scopes using (question_key)
)
select distinct * from tasks where judge_id <> 0;
