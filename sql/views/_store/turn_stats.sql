-- Grain: that of score_stats, whose columns it has too.
-- change  in the slice 'turn', the turn's score less turn 1's, over the `paired` questions with both
create or replace view _store.turn_stats as
with per_question as (
    select
        run_id, bench_id, judge_id, model_id, bench, judge, model, later.turn,
        avg(later.score - opening.score) as own_change
    from _store.scoped_results as later
    join _store.results as opening using (question_key, judge_id, model_id, sample)
    where models_of = run_id and opening.turn = 1 and opening.score is not null
        and later.turn > 1 and later.score is not null
    group by run_id, bench_id, judge_id, model_id, bench, judge, model, later.turn, question_key
),
changes as (
    select
        run_id, bench_id, judge_id, model_id, bench, judge, model,
        'turn' as slice, turn::varchar as part,
        _mean(own_change, 1) as change,
        _clustered_se(own_change, 1) as change_se,
        count(*) as paired
    from per_question
    group by run_id, bench_id, judge_id, model_id, bench, judge, model, turn
)
select
    * exclude (change_se),
    _interval_end(change, change_se, paired, scale_min - scale_max) as change_low,
    _interval_end(change, change_se, paired, scale_max - scale_min) as change_high
from _store.score_stats
left join changes using (run_id, bench_id, judge_id, model_id, slice, part, bench, judge, model);
