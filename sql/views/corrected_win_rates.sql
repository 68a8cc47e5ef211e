-- Grain: one row per (bench, judge, model), for current models, where the judge has random votes.
-- judge_win_rate   the judge's own, over `matches`
-- win_rate         what people would give, estimated from the judge and the random votes together;
--                  NULL, like its interval, with fewer than ten `voted_questions`
-- ci_low, ci_high  a 95% interval, from `se`, which is clustered by question
-- voted            the model's matches that have a random vote
-- judge_weight     how far the judge is relied on, from 0 to 1; all models share it
-- votes_to_halve   about how many more random votes, on all models together, would halve the
--                  interval; NULL if a vote on every match would not
-- narrowest        about what share of the interval's width a vote on every match would leave
-- all_voted        the judge's matches, of all models, that have a random vote
-- skipped, unfilled  the model's random ballots that were passed over, or that nobody has answered
-- left_out         the votes on its matches that were not drawn at random from them all
-- matches          the model's matches that the judge settled
-- voted_questions  the questions on which the model has a random vote
-- vote_win_rate    its win rate by the random votes alone
create or replace view corrected_win_rates as
with per_match as materialized (
    select
        bench, judge, question_key, turn, low_id, high_id,
        avg(points) filter (where kind = 'vote' and standing = 'random') as points,
        count_if(kind = 'skip' and standing = 'random') as skipped,
        count_if(kind = 'unfilled' and standing = 'random') as unfilled,
        count_if(kind = 'vote' and standing <> 'random') as left_out
    from _store.drawn_votes
    group by all
),
-- f is a model's result by the judge, and y by the voters.
sides as (
    select
        bench, judge, question_key, skipped, unfilled, left_out,
        unnest([low_id, high_id]) as model_id,
        unnest([credit, 1 - credit]) as f,
        unnest([points, 1 - points]) as y
    from _store.correctable
    left join per_match using (bench, judge, question_key, turn, low_id, high_id)
),
weights as (
    select
        bench, judge, sum(n) / 2 as all_voted,
        if(sum(squares) > 1e-12, least(1, greatest(0, sum(products) / sum(squares))), 0) as weight
    from (
        select bench, judge, count(*) as n, regr_sxy(y, f) as products, regr_sxx(y, f) as squares
        from sides
        where y is not null
        group by bench, judge, model_id
    )
    group by all
),
per_model as (
    select
        bench, judge, model_id, weight, all_voted,
        count(*) as matches, count(y) as voted,
        count(distinct question_key) filter (where y is not null) as voted_questions,
        avg(f) as judge_win_rate, avg(y) as vote_win_rate,
        avg(y - weight * f) as residual, var_pop(f) as judge_spread,
        -- Each of these is drawn towards a coin's, or a few votes that agree would promise too much.
        (var_pop(y - weight * f) * count(y) + 0.5) / (count(y) + 1) as spread,
        (var_pop(y) * count(y) + 0.5) / (count(y) + 1) as vote_spread,
        coalesce(sum(skipped), 0)::bigint as skipped,
        coalesce(sum(unfilled), 0)::bigint as unfilled,
        coalesce(sum(left_out), 0)::bigint as left_out
    from sides
    join weights using (bench, judge)
    group by all
),
per_question as (
    select
        bench, judge, model_id, sum(f - judge_win_rate) as judge_excess,
        sum(weight * (f - judge_win_rate) / matches)
            + coalesce(sum((y - weight * f - residual) / voted), 0) as influence
    from sides
    join per_model using (bench, judge, model_id)
    group by bench, judge, model_id, question_key
),
estimates as (
    select
        per_model.*,
        if(voted_questions >= 10, least(1, greatest(0, weight * judge_win_rate + residual)), null) as p,
        if(p is not null, greatest(
            sqrt(voted_questions / (voted_questions - 1) * squares), 1 / voted
        ), null) as se,
        -- Wilson's interval needs t² over the sample size.
        pow(_t975(voted_questions - 1), 2)
            / if(p in (0, 1), voted_questions, p * (1 - p) / pow(se, 2)) as k,
        sqrt(k * p * (1 - p) + k * k / 4) as reach,
        if(p > 0, (p + k / 2 - reach) / (1 + k), p) as ci_low,
        if(p < 1, (p + k / 2 + reach) / (1 + k), p) as ci_high,
        -- The variance that a vote on every match would leave. A few votes say too little of how
        -- alike one question's matches are, so the judge's results stand in for them there.
        vote_spread / matches * greatest(1, judge_squares / nullif(judge_spread * matches, 0)) as rest,
        (ci_high - ci_low) / 2 / _t975(questions - 1) as scale,
        pow(scale / 2, 2) - rest as room,
        if(room > 0, 1 / (1 / matches + room / spread), null) as needed
    from per_model
    join (
        select bench, judge, model_id, sum(influence * influence) as squares,
            sum(judge_excess * judge_excess) as judge_squares, count(*) as questions
        from per_question
        group by all
    ) using (bench, judge, model_id)
)
select
    bench, judge, label as model, judge_win_rate, p as win_rate, se, ci_low, ci_high,
    voted, voted_questions, matches, vote_win_rate, weight as judge_weight,
    if(needed > voted, ceil(all_voted * (needed / voted - 1)), null)::bigint as votes_to_halve,
    case when p is not null then if(voted = matches, 1, least(1, sqrt(rest) / scale)) end as narrowest,
    all_voted::bigint as all_voted, skipped, unfilled, left_out
from estimates
join _store.labels on id = model_id;
