-- name: rows
-- The figures of $judges on a set. Each is compared with the first, on the items that both judged.
with items as (from _store.qualified_items where set_name = $set),
gaps as (
    select own.* replace (own.credit - first.credit as credit)
    from items as own
    join items as first using (question_key)
    where first.judge_id = ($judges::int[])[1] and own.judge_id <> first.judge_id
),
differences as (
    select
        judge_id, subset, (select label from _store.labels where id = ($judges::int[])[1]) as against,
        mean as difference,
        -- Judges that differed on one item of a few are no surer than those that differed on none.
        least(ci_low, _interval_end(mean, 0, questions, -1)) as difference_low,
        greatest(ci_high, _interval_end(mean, 0, questions, 1)) as difference_high,
        judged as compared
    from _qualified_means('gaps', -1)
)
select qualifications.*, differences.* exclude (judge_id, subset)
from qualifications
join _store.labels on kind = 'judge' and label = judge
left join differences on judge_id = id and differences.subset = qualifications.subset
where set_name = $set and list_contains($judges::int[], id)
order by
    list_position($judges::int[], id), qualifications.subset <> 'all',
    list_position($subsets::varchar[], qualifications.subset);

-- name: on_boards
-- The judges that have results on a bench that figures count.
select distinct judge_id
from _store.results
semi join (from _store.bench_questions join _store.names on id = bench_id) using (question_key)
where judge_id <> 0;

-- name: judged_sets
-- Each set with its subsets, and the judges that have results on it, the earliest first.
select
    bench.name[length('(probe) qualify ') + 1:] as set_name,
    list(distinct judge_id order by judge_id) as judges,
    list(distinct category order by category) as subsets
from _store.definitions as bench
join _store.bench_questions on bench_id = bench.id
join _store.questions using (question_key)
join _store.results using (question_key)
join _store.labels as judge on judge.id = judge_id
where bench.kind = 'bench' and bench.is_current and starts_with(bench.name, '(probe) qualify ')
group by all
order by set_name;
