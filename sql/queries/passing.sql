-- name: rates
-- The pass rates of $models by each of $judges, in each part of a slice. If $keys is not empty, the
-- questions are in the parallel $parts instead. The rows with no judge are for $together at once.
with own as materialized (
    from _store.passes
    where run_id = $run and bench_id = $bench
        and list_contains($judges::int[], judge_id) and list_contains($models::int[], model_id)
),
-- A judge with no `where` counts on every row, even if no run has asked it for that one yet.
counted as (
    select
        *,
        count(distinct judge_id) filter (where not has_where) over (partition by model_id) as general
    from own
    where list_contains($together::int[], judge_id)
),
judged as (
    from own
    union all by name
    select
        bench, model, question_key, turn, sample, bool_or(is_stored) as is_stored,
        case
            when count(passed) = general + count(*) filter (where has_where) then bool_and(passed)
        end as passed
    from counted
    group by bench, model, question_key, turn, sample, general
),
parted as (
    select judged.*, coalesce(given, part) as part
    from judged
    join (from _store.slices where bench_id = $bench and slice = $slice) using (question_key, turn)
    left join (select unnest($keys::bigint[]) as question_key, unnest($parts::varchar[]) as given)
        using (question_key)
)
from _pass_rates('parted');

-- name: pass_k
select judge, model, list({
    k: k, pass_rate: pass_rate, ci_low: ci_low, ci_high: ci_high, questions: questions,
    expected: expected
} order by k)
from _store.pass_k_stats
where run_id = $run and bench_id = $bench
    and list_contains($judges::int[], judge_id) and list_contains($models::int[], model_id)
group by judge, model
having max(k) > 1;
