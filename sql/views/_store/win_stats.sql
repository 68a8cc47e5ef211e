-- Grain: one row per (pool, pool_id, models_of, run_id, bench_id, judge_id, model_id, slice, part).
-- win_rate           a tie counts as half, and the samples of a match share its weight
-- weighted_win_rate  each verdict of a match counts alone, by its weight
-- matches            those whose verdicts are ok, of `expected`: opponents times turns and samples
-- wanted             those of `expected` that were asked for
create or replace view _store.win_stats as
with pools as materialized (from _store.pools),
-- Each count is made apart and then added, since joining them would hold every match in memory.
counted as (
    select
        pools.* exclude (opponent_id, sample, categories), question_key, turn,
        count(*) as expected, count_if(sample = 1) as rivals
    from pools
    join _store.scopes using (run_id, bench_id)
    join _store.bench_turns using (bench_id, question_key)
    where categories is null or list_contains(categories, category)
    group by all
    union all by name
    select pools.* exclude (opponent_id, sample, categories), question_key, turn, count(*) as wanted
    from pools
    join _store.asked using (
        models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample, bench, judge, model
    )
    join _store.questions using (question_key)
    where categories is null or list_contains(categories, category)
    group by all
    union all by name
    select
        pools.* exclude (opponent_id, sample, categories), question_key, turn,
        count(*) as n, count_if(points = 1) as wins, count_if(points = 0) as losses,
        sum(share * credit) as total, sum(share) as shares,
        sum(share * weighted) as weighted, sum(share * weight) as weight
    from _store.outcomes
    join pools using (
        models_of, run_id, bench_id, judge_id, model_id, opponent_id, sample, bench, judge, model
    )
    group by all
),
per_question as (
    select
        pool, pool_id, models_of, run_id, bench_id, judge_id, model_id, slice, part,
        bench, judge, model, question_key,
        sum(total) as total,
        sum(shares) as shares,
        coalesce(sum(n), 0)::bigint as n,
        sum(expected) as expected,
        coalesce(sum(wanted), 0) as wanted,
        max(rivals)::bigint as opponents,
        coalesce(sum(wins), 0) as wins,
        coalesce(sum(losses), 0) as losses,
        sum(weighted) as weighted,
        sum(weight) as weight
    from counted
    join _store.slices using (bench_id, question_key, turn)
    group by all
),
per_model as (
    select
        pool, pool_id, models_of, run_id, bench_id, judge_id, model_id, slice, part,
        bench, judge, model,
        sum(wins)::bigint as wins,
        sum(losses)::bigint as losses,
        sum(n - wins - losses)::bigint as ties,
        _mean(total, shares) as win_rate,
        _clustered_se(total, shares) as se,
        _mean(weighted, weight) as weighted_win_rate,
        _clustered_se(weighted, weight) as weighted_se,
        count(total) as questions,
        max(opponents) as opponents,
        sum(n)::bigint as matches,
        sum(expected)::bigint as expected,
        sum(wanted)::bigint as wanted
    from per_question
    group by all
)
select
    per_model.*,
    if(judge_id in (from _store.one_order_judges), 'one', 'both') as orders,
    _interval_end(win_rate, se, questions, 0) as ci_low,
    _interval_end(win_rate, se, questions, 1) as ci_high,
    _interval_end(weighted_win_rate, weighted_se, questions, 0) as weighted_low,
    _interval_end(weighted_win_rate, weighted_se, questions, 1) as weighted_high
from per_model;
