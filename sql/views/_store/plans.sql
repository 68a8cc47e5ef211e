-- Grain: one row per (models_of, run_id, scope_id, bench_id, judge_id, model_id, opponent_id,
-- sample, categories): the judged lineups that a run planned, under its own run_id and again under 0.
-- scope_id  the first run on the same questions, so that years of nightly runs add no work
-- is_whole  the plan covers every question in the scope of run_id
create or replace view _store.plans as
with runs as (
    select
        run_id as own_id, bench_id, len(question_keys) = size as is_whole_bench,
        min(run_id) over (partition by bench_id, question_keys) as scope_id
    from _store.runs
    join (select bench_id, count(*) as size from _store.bench_questions group by bench_id)
        using (bench_id)
)
select distinct
    models_of, run_id, scope_id, bench_id, judge_id, model_id, opponent_id, sample, categories,
    categories is null and (run_id <> 0 or is_whole_bench) as is_whole,
    bench.label as bench, judge.label as judge, model
from (select * rename (run_id as own_id) from _store.run_lineups)
join (select *, unnest([own_id, 0]) as run_id from runs) using (own_id)
join _store.entrants using (run_id, model_id)
join _store.labels as bench on bench.id = bench_id
join _store.labels as judge on judge.id = judge_id;
