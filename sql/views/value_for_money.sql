-- Grain: one row per (bench, judge, model): its score and rating against the cost of its answers.
-- usd_per_1000_answers  all steps, at standard live prices with no cache; NULL if one has no price
-- on_frontier           no other model is as good for less, or better for as much. Good is by
--                       score, or where the judge gave none by rating
-- score                 as in `scores`; NULL where the judge gave no grade
-- answers               the answers that the price rests on
create or replace view value_for_money as
with steps as (
    select bench, model, true as is_last, cost_usd, cache_saving_usd, tier_saving_usd, batched
    from _store.bench_results
    left join _store.replies using (call_id, attempt)
    where judge_id = 0 and status = 'ok'
    union all
    select bench, model, false, cost_usd, cache_saving_usd, tier_saving_usd, batched
    from (
        select bench, model, unnest(earlier_steps) as call_id from _store.bench_results
        where status = 'ok' and earlier_steps is not null
    )
    left join _store.step_replies using (call_id)
),
priced as (
    select
        bench, model, count(*) filter (is_last) as answers,
        case when count(cost_usd) = count(*) then
            1000 * sum(
                (cost_usd + coalesce(cache_saving_usd, 0) + coalesce(tier_saving_usd, 0))
                * if(batched, 2, 1)
            ) / answers
        end as usd_per_1000_answers
    from steps
    group by bench, model
),
judged as materialized (
    select
        bench, judge, model, score, ci_low, ci_high, graded, expected,
        rating, rating_low, rating_high, usd_per_1000_answers, answers,
        if(count(score) over (partition by bench, judge) > 0, score, rating) as merit
    from scores
    full join (from ratings where source = 'matches' and not style_control)
        using (bench, judge, model)
    left join priced using (bench, model)
)
select
    own.* exclude (merit),
    case when own.merit is not null and own.usd_per_1000_answers is not null then not exists (
        from judged as other
        where other.bench = own.bench and other.judge = own.judge
            and other.merit >= own.merit
            and other.usd_per_1000_answers <= own.usd_per_1000_answers
            and (other.merit > own.merit or other.usd_per_1000_answers < own.usd_per_1000_answers)
    ) end as on_frontier
from judged as own;
