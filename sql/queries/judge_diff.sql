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

-- name: agreement
-- How often the judges agree, and Cohen's kappa. For grades it has quadratic weights.
with marks as (
    select old_mark as old, new_mark as new
    from _store.judge_pairs($bench, $old, $new, $basis, $shift, $stretch)
    where is_first_side
)
select
    avg((abs(old - new) < 1e-9)::int) as agreement, count(*) as compared,
    if(
        $basis = 'grades',
        1 - avg(pow(old - new, 2))
        / nullif(var_pop(old) + var_pop(new) + pow(avg(old) - avg(new), 2), 0),
        _kappa(
            avg((old = new)::int),
            avg((old = 0)::int) * avg((new = 0)::int)
            + avg((old = 0.5)::int) * avg((new = 0.5)::int)
            + avg((old = 1)::int) * avg((new = 1)::int)
        )
    ) as kappa
from marks;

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
