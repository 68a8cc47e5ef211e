-- Grain: one row per (bench, judge, category), and one with the category 'all'.
-- consistent, first, second  shares of the matches: the same verdict in both orders, or a leaning
--                            to the answer shown first or second. A tie and a win lean to the win
-- bias                       first less second, with its 95% interval, clustered by question
-- incomplete                 pairs that are no match, because an order has no verdict
-- matches                    the pairs that have a verdict in both orders
create or replace view position_bias as
with pairs as (
    select
        bench, judge, question_key,
        case when count(choice) = 2 then
            sign(sum(case choice when 'first' then 1 when 'second' then -1 else 0 end))
        end as leaning
    from _store.bench_results
    where opponent_id <> 0 and not is_history
        and bench_id not in (select bench_id from _store.methods where one_order)
        and judge_id not in (from _store.one_order_judges)
    group by
        bench, judge, question_key, turn, sample,
        least(model_id, opponent_id), greatest(model_id, opponent_id)
),
per_question as (
    select
        bench, judge, question_key, sum(leaning)::double as total, count(leaning) as n,
        count(*) - count(leaning) as incomplete,
        count(*) filter (where leaning = 1) as firsts,
        count(*) filter (where leaning = -1) as seconds
    from pairs
    group by bench, judge, question_key
),
per_category as (
    select
        bench, judge, coalesce(category, 'all') as category,
        _mean(n - firsts - seconds, n) as consistent,
        _mean(firsts, n) as "first",
        _mean(seconds, n) as "second",
        _mean(total, n) as bias,
        _clustered_se(total, n) as se,
        sum(n)::bigint as matches,
        sum(incomplete)::bigint as incomplete,
        count(total) as questions
    from per_question
    join _store.questions using (question_key)
    group by bench, judge, rollup (category)
)
select
    bench, judge, category, consistent, "first", "second", bias,
    _interval_end(bias, se, questions, -1) as ci_low,
    _interval_end(bias, se, questions, 1) as ci_high,
    matches, incomplete, questions
from per_category;
