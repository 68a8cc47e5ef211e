-- Grain: one row per (bench, judge, model, turn). The columns are those of scores, and:
-- change                   this turn's score less turn 1's, over the `paired` questions with both
-- change_low, change_high  its 95% interval
create or replace view turn_scores as
with changes as (
    select
        bench_id, judge_id, model_id, later.turn::varchar as part,
        _mean(later.score - opening.score, 1) as change,
        _clustered_se(later.score - opening.score, 1) as change_se,
        count(*) as paired
    from _store.results as later
    join _store.results as opening using (question_key, judge_id, model_id)
    join _store.bench_questions using (question_key)
    where opening.turn = 1 and opening.score is not null
        and later.turn > 1 and later.score is not null
    group by bench_id, judge_id, model_id, later.turn
)
select
    bench, judge, model, try_cast(part as integer) as turn,
    score, se, ci_low, ci_high, graded, expected, truncated,
    change,
    _interval_end(change, change_se, paired, scale_min - scale_max) as change_low,
    _interval_end(change, change_se, paired, scale_max - scale_min) as change_high,
    paired
from _store.score_stats
left join changes using (bench_id, judge_id, model_id, part)
where slice = 'turn';
