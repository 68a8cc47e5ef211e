-- name: any_shared
-- One result that both judges have, if there is any.
from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch) limit 1;

-- name: shifts
-- Each model's shift, best first by the new judge. Last comes that of all models, with no model.
with pairs as (from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch)),
per_model as materialized (from _store.question_totals('pairs', $bench, $basis = 'grades')),
totals as (
    from per_model
    union all
    -- The models share their questions, so each question counts once.
    select null, question_key, stratum, max(turns), sum(old), sum(new), sum(old_n), sum(new_n)
    from per_model
    group by question_key, stratum
)
select part as model, * exclude (part, effective)
from _store.differences('totals', $span)
order by model is null, new_value desc, model;

-- name: lead_changes
-- How the lead of each model in $above over its partner in $below changed with the judge.
with pairs as (from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch)),
per_model as materialized (from _store.question_totals('pairs', $bench, $basis = 'grades')),
leads as (
    select
        [above, below] as part, one.stratum, one.turns,
        (one.old_n + other.old_n) / 2 as old_n, (one.new_n + other.new_n) / 2 as new_n,
        (one.old / one.old_n - other.old / other.old_n) * (one.old_n + other.old_n) / 2 as old,
        (one.new / one.new_n - other.new / other.new_n) * (one.new_n + other.new_n) / 2 as new
    from (select unnest($above::varchar[]) as above, unnest($below::varchar[]) as below)
    join per_model as one on one.part = above
    join per_model as other on other.part = below and other.question_key = one.question_key
)
from _store.differences('leads', $span) order by part;

-- name: leads
-- Each model's lead over each other, by the old judge and by the new, paired by question.
with pairs as (from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch)),
per_model as materialized (from _store.question_totals('pairs', $bench, $basis = 'grades')),
by_judge as materialized (
    select part, question_key, stratum, 'old' as age, old / old_n as mean, old_n as n from per_model
    union all
    select part, question_key, stratum, 'new', new / new_n, new_n from per_model
),
per_question as (
    select
        one.part as model, other.part as other, age, stratum, (one.n + other.n) / 2 as weight,
        (one.mean - other.mean) * weight as total
    from by_judge as one
    join by_judge as other using (question_key, stratum, age)
    where one.part < other.part
),
per_stratum as (
    select
        model, other, age, _mean(total, weight) as mean, _clustered_se(total, weight) as stratum_se,
        count(*) as asked
    from per_question
    group by model, other, age, stratum
),
pooled as (
    select
        model, other, age, avg(mean) as lead, _stratified_se(mean, stratum_se) as se,
        sum(asked)::bigint as questions
    from per_stratum
    group by model, other, age
)
select
    model, other, age, questions, lead,
    _interval_end(lead, se, questions, -$span) as low, _interval_end(lead, se, questions, $span) as high
from pooled
order by model, other;

-- name: agreement
-- How often the judges agree, ties included, and Cohen's kappa. For grades it has quadratic weights.
with marks as materialized (
    select question_key, old_mark as old, new_mark as new
    from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch)
    where is_first_side
),
at_large as (
    select
        avg(old) as old_mean, avg(new) as new_mean, var_pop(old) + var_pop(new) as variances,
        [avg((old = 0)::int), avg((old = 0.5)::int), avg((old = 1)::int)] as old_shares,
        [avg((new = 0)::int), avg((new = 0.5)::int), avg((new = 1)::int)] as new_shares
    from marks
),
per_question as (
    select
        0 as part, count(*) as n, sum((abs(old - new) < 1e-9)::int) as same,
        if($basis = 'grades', sum(pow(old - new, 2)), n - same) as apart,
        sum(if(
            $basis = 'grades',
            pow(old - new_mean, 2) + pow(new - old_mean, 2) + variances,
            2 - new_shares[(1 + 2 * old)::int] - old_shares[(1 + 2 * new)::int]
        )) as by_chance
    from marks, at_large
    group by question_key
)
select
    agreement, total::bigint as compared, kappa, ci_low as agreement_low, ci_high as agreement_high,
    kappa_low, kappa_high, questions as compared_questions,
    if($basis = 'grades', 'equal grades', 'verdicts, ties counted') as agreement_kind,
    (select count(distinct rubric) = 1 from _store.rubrics where judge_id in ($old, $new))
        as same_rubric
from _agreements('per_question');

-- name: largest_disagreements
-- The five results on which the judges differ most, each averaged over its samples.
select
    part as model, opponent, question_id, turn,
    avg(old_mark) as old_value, avg(new_mark) as new_value
from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch)
where is_first_side
group by all
having abs(old_value - new_value) > 1e-9
order by abs(old_value - new_value) desc, question_id, turn, model, opponent
limit 5;

-- name: coverage
-- For each model, the results of the judge $has, and which of them the judge $lacks has or lost.
with marks as materialized (
    from _store.marks
    where bench_id = $bench and judge_id in ($has, $lacks) and _store.is_kind(opponent_id, $basis)
        and model_id not in (select id from _store.names where is_earlier)
        and opponent_id not in (select id from _store.names where is_earlier)
),
own as (
    select
        model_id, own.mark, other.mark is not null as is_shared,
        other.mark is null and asked.turn is not null as is_lost
    from (from marks where judge_id = $has) as own
    left join (from marks where judge_id = $lacks) as other
        using (question_key, turn, model_id, opponent_id, sample)
    left join (from _store.asked where models_of = 0 and bench_id = $bench and judge_id = $lacks)
        as asked using (question_key, turn, model_id, opponent_id, sample)
)
select
    label, count(*), count(*) filter (where is_shared), count(*) filter (where is_lost),
    avg(mark) filter (where is_shared), avg(mark) filter (where is_lost)
from own
join _store.labels on id = model_id
group by label
order by count(*) filter (where is_lost) desc, label;
