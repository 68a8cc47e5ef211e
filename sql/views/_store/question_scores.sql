-- Grain: one row per (bench_id, judge_id, model_id, slice, part, question_key).
-- total, n  what the question adds to a mean: all its scores or, by worst turn, the lowest alone.
--           By worst turn it adds nothing while a turn is missing, since that may be the worst.
-- stratum   the means of the strata are averaged; there are several only by worst turn
create or replace view _store.question_scores as
with per_question as (
    select
        bench_id, judge_id, model_id, slice, part, question_key,
        any_value(category) as category,
        sum(grade.score) as summed,
        min(grade.score) as worst,
        count(grade.score) as graded,
        count(*) as expected,
        count(*) filter (where answer.truncated) as truncated
    from _store.lineups
    join _store.slices using (bench_id)
    left join (
        select question_key, turn, judge_id, model_id, score
        from _store.results
        where score is not null
    ) as grade using (question_key, turn, judge_id, model_id)
    left join (
        select question_key, turn, model_id, truncated
        from _store.results
        where judge_id = 0 and status = 'ok'
    ) as answer using (question_key, turn, model_id)
    where judge_id <> 0 and opponent_id = 0
    group by bench_id, judge_id, model_id, slice, part, question_key
)
select
    bench_id, judge_id, model_id, slice, part, question_key, graded, expected, truncated,
    case when not by_worst_turn then summed when graded = expected then worst end as total,
    case when by_worst_turn then (graded = expected)::bigint else graded end as n,
    case when by_worst_turn and slice <> 'turn' then category else '' end as stratum
from per_question
join _store.methods using (bench_id);
