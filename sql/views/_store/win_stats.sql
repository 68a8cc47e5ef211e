-- Grain: one row per (pool, pool_id, run_id, bench_id, judge_id, model_id, slice, part).
-- win_rate           a tie counts as half
-- weighted_win_rate  each verdict of a match counts alone, by its weight
-- matches            those with both orders ok, of `expected`: opponents times turns
-- wanted             those of `expected` that were asked for
create or replace view _store.win_stats as
with per_question as (
    select
        pool, pool_id, run_id, bench_id, judge_id, model_id, slice, part,
        sum(points) as total,
        count(points) as n,
        count(*) as expected,
        count(asked.turn) as wanted,
        count(*) // count(distinct turn) as opponents,
        count(*) filter (where points = 1) as wins,
        count(*) filter (where points = 0) as losses,
        sum(weighted) as weighted,
        sum(weight) as weight
    from _store.pools
    join _store.slices using (bench_id)
    join _store.scopes using (run_id, bench_id, question_key)
    left join _store.asked as asked
        using (run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id)
    left join _store.outcomes using (question_key, turn, judge_id, model_id, opponent_id)
    where categories is null or list_contains(categories, category)
    group by pool, pool_id, run_id, bench_id, judge_id, model_id, slice, part, question_key
),
per_model as (
    select
        pool, pool_id, run_id, bench_id, judge_id, model_id, slice, part,
        sum(wins)::bigint as wins,
        sum(losses)::bigint as losses,
        sum(n - wins - losses)::bigint as ties,
        _mean(total, n) as win_rate,
        _clustered_se(total, n) as se,
        _mean(weighted, weight) as weighted_win_rate,
        _clustered_se(weighted, weight) as weighted_se,
        count(total) as questions,
        max(opponents) as opponents,
        sum(n)::bigint as matches,
        sum(expected)::bigint as expected,
        sum(wanted)::bigint as wanted
    from per_question
    group by pool, pool_id, run_id, bench_id, judge_id, model_id, slice, part
)
select
    per_model.*,
    _interval_end(win_rate, se, questions, 0) as ci_low,
    _interval_end(win_rate, se, questions, 1) as ci_high,
    _interval_end(weighted_win_rate, weighted_se, questions, 0) as weighted_low,
    _interval_end(weighted_win_rate, weighted_se, questions, 1) as weighted_high,
    bench.label as bench, judge.label as judge, model.label as model
from per_model
join _store.labels as bench on bench.id = bench_id
join _store.labels as judge on judge.id = judge_id
join _store.labels as model on model.id = model_id;
