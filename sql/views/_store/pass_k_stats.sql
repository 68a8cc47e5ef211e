-- Grain: one row per (run_id, bench_id, judge_id, model_id, k). The columns are those of pass_k.
create or replace view _store.pass_k_stats as
with per_sample as (
    select
        run_id, bench_id, judge_id, model_id, bench, judge, model, question_key,
        case when count(passed) = count(*) then bool_and(passed) end as succeeded
    from _store.passes
    group by run_id, bench_id, judge_id, model_id, bench, judge, model, question_key, sample
),
per_question as (
    select
        * exclude (succeeded), count(*) filter (where succeeded) as c, count(succeeded) as n,
        count(*) as asked
    from per_sample
    group by all
),
-- C(c, k) / C(n, k) is multiplied out, since a factorial of many samples would overflow.
chances as (
    select
        * exclude (question_key, c, n, asked),
        case when k <= n then list_product([greatest(c - i, 0) / (n - i) for i in range(k)]) end
            as chance
    from (select *, unnest(generate_series(1, asked)) as k from per_question)
),
pooled as (
    select
        * exclude (chance), _mean(chance, (chance is not null)::int) as pass_rate,
        _clustered_se(chance, (chance is not null)::int) as se,
        count(chance) as questions, count(*) as expected
    from chances
    group by all
)
select
    *,
    _interval_end(pass_rate, se, questions, 0) as ci_low,
    _interval_end(pass_rate, se, questions, 1) as ci_high
from pooled;
