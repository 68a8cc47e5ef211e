-- name: raters
-- Each rater of a bench, with its judge's id, which is 0 for voters. A check has no opinion of an
-- answer's quality, so a judge is not measured against it.
select distinct rater, judge_id
from _store.opinions
where bench_id = $bench and judge_id not in (
    select id from _store.definitions where (definition ->> '$.check') is not null
)
order by all;

-- name: grades
-- The lead of the models $own over the rest, as $judge grades them less as $other does.
with pairs as (
    select
        model_id as part, question_key, turn, sample, other.score * $stretch as old,
        its.score as new, 1 as old_weight, 1 as new_weight
    from _store.latest_results as its
    join _store.results as other using (question_key, turn, model_id, sample)
    where its.judge_id = $judge and other.judge_id = $other
        and its.score is not null and other.score is not null
),
totals as (
    select *, list_contains($own::int[], part) as own
    from _store.question_totals('pairs', $bench, true)
),
-- A lead is taken within one question, so that a judge that is only harsher shows no bias.
leads as (
    select
        $against as part, stratum, max(turns) as turns, avg(old_n) as old_n, avg(new_n) as new_n,
        (avg(old / old_n) filter (own) - avg(old / old_n) filter (not own)) * avg(old_n) as old,
        (avg(new / new_n) filter (own) - avg(new / new_n) filter (not own)) * avg(new_n) as new
    from totals
    group by question_key, stratum
    having count(distinct own) = 2
)
select part as against, * exclude (part, effective) from _store.differences('leads', $span);

-- name: verdicts
-- The win rate of the models $own against the rest, by $rater less by each of $outsiders.
with rates as materialized (
    select
        *, list_contains($own::int[], model_id) as own,
        (if(own, wins, losses) + ties / 2) / (wins + ties + losses) as rate
    from _store.opinions
    where bench_id = $bench and own <> list_contains($own::int[], opponent_id)
),
pairs as (
    select
        other.rater as part, question_key, turn, greatest(model_sample, opponent_sample) as sample,
        other.rate as old, its.rate as new, 1 as old_weight, 1 as new_weight
    from rates as its
    join rates as other
        using (question_key, turn, model_id, opponent_id, model_sample, opponent_sample)
    where its.rater = $rater and list_contains($outsiders::varchar[], other.rater)
),
totals as (from _store.question_totals('pairs', $bench, false))
select part as against, * exclude (part, effective)
from _store.differences('totals', 1)
order by against;
