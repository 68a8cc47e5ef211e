-- Grain: one row per (models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample,
-- categories) that has a stored grade or verdict, usable or not. A verdict in one order is both sides'.
-- categories  one category, where the bench pairs by category; else NULL
create or replace view _store.stored_lineups as
select * exclude (category), case when category is not null then [category] end as categories
from (
    select distinct
        models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample,
        bench.label as bench, judge.label as judge, model, is_history,
        case when pairs_by_category and opponent_id <> 0 then category end as category
    from (
        select question_key, judge_id, model_id, opponent_id, sample from _store.results
        union all
        select question_key, judge_id, opponent_id, model_id, sample
        from _store.results
        semi join _store.one_order_judges using (judge_id)
        where opponent_id <> 0
    )
    join _store.entrants using (model_id)
    join _store.bench_questions using (question_key)
    join _store.questions using (question_key)
    join _store.pairings using (bench_id)
    join _store.labels as bench on bench.id = bench_id
    join _store.labels as judge on judge.id = judge_id
);
