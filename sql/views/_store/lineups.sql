-- Grain: one row per (models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample) that has
-- grades or verdicts, or should have. Those of a run are among its own judges and models.
-- A model whose every call failed shows as 0 of N, until its judge next runs without it. An
-- earlier measurement always does, so that a history has no silent gap.
-- categories  where it should have them; NULL for all
create or replace view _store.lineups as
with picked as (
    select run_id, judge_id, model_id, opponent_id, list(distinct category) as picked_in
    from _store.run_picks
    join _store.questions using (question_key)
    join _store.runs using (run_id)
    join _store.pairings using (bench_id)
    where pairs_by_category and opponent_id <> 0
    group by all
),
planned as (
    select
        bench_id, judge_id, model_id, opponent_id, sample,
        coalesce(nullif(categories, []), picked_in) as categories
    from _store.run_lineups
    join _store.runs using (run_id)
    join _store.names on id = model_id
    left join picked using (run_id, judge_id, model_id, opponent_id)
    qualify is_earlier or run_id = max(run_id) over (partition by bench_id, judge_id)
),
seen as (
    select
        planned.*, models_of, run_id, bench.label as bench, judge.label as judge, model, is_history
    from planned
    join _store.entrants using (model_id)
    join _store.labels as bench on bench.id = bench_id
    join _store.labels as judge on judge.id = judge_id
    union all by name
    from _store.stored_lineups
)
select
    models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample, bench, judge, model,
    is_history, case when count(categories) = count(*) then flatten(list(categories)) end as categories
from seen
left join (
    select
        run_id as models_of, list_distinct(flatten(list([0, bench_id, judge_id, model_id]))) as ids
    from _store.run_lineups
    join _store.runs using (run_id)
    group by run_id
) using (models_of)
where models_of = 0 or (
    list_contains(ids, bench_id) and list_contains(ids, judge_id) and list_contains(ids, opponent_id)
)
group by
    models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample, bench, judge, model,
    is_history;
