-- Grain: one row per (bench_id, judge_id, model_id, opponent_id) that has results or should have.
-- A model whose every call failed shows as 0 of N, until its judge next runs without it.
-- categories  where it should have them; NULL for all
create or replace view _store.lineups as
with picked as (
    select run_id, judge_id, model_id, opponent_id, list(distinct category) as picked_in
    from _store.run_picks
    join _store.questions using (question_key)
    join _store.runs using (run_id)
    join _store.methods using (bench_id)
    where pairs_by_category and opponent_id <> 0
    group by all
),
seen as (
    (
        select
            bench_id, judge_id, model_id, opponent_id,
            coalesce(nullif(categories, []), picked_in) as categories
        from _store.run_lineups
        join _store.runs using (run_id)
        left join picked using (run_id, judge_id, model_id, opponent_id)
        qualify run_id = max(run_id) over (partition by bench_id, judge_id)
    )
    union all
    select
        bench_id, judge_id, model_id, opponent_id,
        case when pairs_by_category and opponent_id <> 0 then [category] end
    from (
        select distinct bench_id, judge_id, model_id, opponent_id, category
        from _store.results
        join _store.bench_questions using (question_key)
        join _store.questions using (question_key)
    )
    join _store.methods using (bench_id)
)
select
    bench_id, judge_id, model_id, opponent_id,
    case when count(categories) = count(*) then flatten(list(categories)) end as categories
from seen
group by bench_id, judge_id, model_id, opponent_id;
