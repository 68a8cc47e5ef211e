-- name: raters
-- Each rater of a bench, with its judge's id, which is 0 for voters. A check has no opinion of an
-- answer's quality, so a judge is not measured against it.
select distinct rater, judge_id, rubric
from _store.opinions
left join _store.rubrics using (judge_id)
where bench_id = $bench and judge_id not in (
    select id from _store.definitions where (definition ->> '$.check') is not null
)
order by all;

-- name: spreads
-- How widely $judge and $other spread their grades of the same answers. The family $own and the rest
-- are each taken about their own mean, so that a preference does not pass for spread.
with graded as (
    select
        list_contains($own::int[], model_id) as own, question_key, model_id,
        its.score, other.score * $scaling as other_score
    from _store.latest_results as its
    join _store.results as other using (question_key, turn, model_id, sample)
    join _store.bench_questions using (question_key)
    where bench_id = $bench and its.judge_id = $judge and other.judge_id = $other
        and its.score is not null and other.score is not null
),
per_side as (
    select
        count(*) as n, count(distinct (question_key, model_id)) as answers, var_pop(score) as its,
        var_pop(other_score) as others, covar_pop(score, other_score) as shared
    from graded
    group by own
)
select
    _mean(its * n, n) as variance, _mean(others * n, n) as other_variance,
    _mean(shared * n, n) as covariance, sum(answers)::bigint as answers
from per_side
having count(*) = 2;

-- name: grades
-- The lead of the models $own over the rest, as $judge grades them less as $other does, with
-- the other's lead stretched by each of $stretches. The ends of a scale bend any stretch, so in the
-- rows with no spread the other's grades are replaced by the judge's own of the same rank.
with graded as materialized (
    select
        model_id, question_key, turn, sample, its.score as new, other.score as other_score,
        avg(other.score) over (partition by model_id) as model_mean,
        avg((its.score not in (select unnest($ends)))::int) over ()
        / nullif(avg((other.score not in (select unnest($other_ends)))::int) over (), 0) as inside
    from _store.latest_results as its
    join _store.results as other using (question_key, turn, model_id, sample)
    join _store.bench_questions using (question_key)
    where bench_id = $bench and its.judge_id = $judge and other.judge_id = $other
        and its.score is not null and other.score is not null
),
-- A judge with far fewer grades inside the scale hides how little noise it has. So the other's
-- grades are then ranked a second time, drawn towards each model's mean.
ranked as (
    select
        *, round(model_mean + pull * (other_score - model_mean), 6) as level,
        row_number() over (partition by pull order by level) as place
    from graded, (select 1 as pull union select inside ** 2 from graded where inside < 0.8)
),
accounts as (
    select
        model_id, question_key, turn, sample, new, {'stretch': stretch, 'pull': null} as account,
        other_score * $scaling * stretch as old
    from graded, (select distinct unnest($stretches::double[]) as stretch)
    union all
    select
        model_id, question_key, turn, sample, new, {'stretch': null, 'pull': pull},
        avg(of_place) over (partition by pull, level)
    from ranked
    join (select new as of_place, row_number() over (order by new) as place from graded) using (place)
),
pairs as (
    select *, {'model_id': model_id, 'account': account} as part, 1 as old_weight, 1 as new_weight
    from accounts
),
totals as (
    select *, part.account as account, list_contains($own::int[], part.model_id) as own
    from _store.question_totals('pairs', $bench, true)
),
-- A lead is taken within one question, so that a judge that is only harsher shows no bias.
leads as (
    select
        account as part, stratum, max(turns) as turns, avg(old_n) as old_n, avg(new_n) as new_n,
        (avg(old / old_n) filter (own) - avg(old / old_n) filter (not own)) * avg(old_n) as old,
        (avg(new / new_n) filter (own) - avg(new / new_n) filter (not own)) * avg(new_n) as new
    from totals
    group by account, question_key, stratum
    having count(distinct own) = 2
)
select part.stretch as spread, * exclude (part, effective)
from _store.differences('leads', $span)
order by list_position($stretches::double[], spread) nulls last;

-- name: verdicts
-- The win rate of the models $own against the rest, by $rater less by each of $outsiders.
-- A rater that ties less often is further from a half. So the outsider's distance from a half is
-- stretched by the ratio of their shares of decided matches, to the `power` 0, a half and 1.
with rates as materialized (
    select
        *, list_contains($own::int[], model_id) as own,
        (if(own, wins, losses) + ties / 2) / (wins + ties + losses) as rate,
        (wins + losses) / (wins + ties + losses) as decided
    from _store.opinions
    where bench_id = $bench and own <> list_contains($own::int[], opponent_id)
),
met as (
    select
        other.rater as against, question_key, turn, other.rate as other_rate, its.rate,
        greatest(model_sample, opponent_sample) as sample,
        coalesce(avg(its.decided) over own / nullif(avg(other.decided) over own, 0), 1) as ratio
    from rates as its
    join rates as other
        using (question_key, turn, model_id, opponent_id, model_sample, opponent_sample)
    where its.rater = $rater and list_contains($outsiders::varchar[], other.rater)
    window own as (partition by other.rater)
),
pairs as (
    select
        round(pow(ratio, power), 9) as spread,
        {'against': against, 'power': power, 'spread': spread} as part,
        question_key, turn, sample, 0.5 + (other_rate - 0.5) * spread as old, rate as new,
        1 as old_weight, 1 as new_weight
    from met, (values (0), (0.5), (1)) as powers(power)
),
totals as (from _store.question_totals('pairs', $bench, false))
select part.against as against, part.spread as spread, * exclude (part, effective)
from _store.differences('totals', 1)
order by against, part.power <> 0.5;
