-- Grain: one row per (models_of, run_id, bench_id, question_key, turn, judge_id, model_id,
-- opponent_id, sample): each grade or verdict that the run asked for, or that is stored for its
-- questions.
-- A match in one order is here from both sides, like any other.
-- run_id  0 for what any run asked for. Of a lineup that was only imported, that is the whole bench.
create or replace view _store.asked as
with plans as materialized (from _store.plans),
planned as (
    from plans where not is_whole
    union all by name
    select *, 0 as scope_id
    from _store.stored_lineups
    anti join (from _store.run_lineups join _store.runs using (run_id))
        using (bench_id, judge_id, model_id, opponent_id, sample)
    where run_id = 0
),
tasks as (
    select
        models_of, run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
        bench, judge, model
    from planned
    join (select run_id as scope_id, bench_id, question_key from _store.scopes)
        using (scope_id, bench_id)
    join _store.bench_turns using (bench_id, question_key)
    where categories is null or list_contains(categories, category)
    union all
    select
        models_of, entrants.run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
        bench.label, judge.label, model
    from (
        from _store.picks
        union all
        select * replace (opponent_id as model_id, picks.model_id as opponent_id)
        from _store.picks as picks
        semi join _store.one_order_judges using (judge_id)
        where opponent_id <> 0
    ) as picks
    join _store.entrants as entrants using (model_id)
    join _store.labels as bench on bench.id = bench_id
    join _store.labels as judge on judge.id = judge_id
    where entrants.run_id = picks.run_id or (entrants.run_id = 0 and not is_superseded)
    union all
    select
        models_of, run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
        bench, judge, model
    from _store.scoped_results
    where judge_id <> 0
    union all
    select
        models_of, run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
        bench, judge, model
    from _store.lone_verdicts
),
-- Most lineups were asked for on every question, so their rows need no search for repeats.
whole as not materialized (
    select distinct
        models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample, bench, judge, model
    from plans
    where is_whole
)
select
    models_of, run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
    bench, judge, model
from whole
join _store.scopes using (run_id, bench_id)
join _store.bench_turns using (bench_id, question_key)
union all
select distinct tasks.*
from tasks
-- Unlike an anti join, this passes a filter on the model on to both sides.
left join whole using (models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample, model)
where whole.model_id is null;
