-- The part of `evidence` that this model was in, which tells the groups of models that are stale.
-- Where it is NULL, the next run or import fits the group again.
alter table _store.ratings add column own_evidence bigint;

update _store.ratings as fitted set own_evidence = own
from (
    select
        bench_id, judge_id, id, count(*) as own,
        sum(count(*)) over (partition by bench_id, judge_id) / 2 as total
    from (
        select bench_id, judge_id, unnest([model_id, opponent_id]) as id
        from _store.results
        join _store.bench_questions using (question_key)
        where choice is not null
    )
    group by bench_id, judge_id, id
) as counted
where (fitted.bench_id, fitted.judge_id, fitted.model_id) = (counted.bench_id, counted.judge_id, id)
    and evidence = total and not style_control;
