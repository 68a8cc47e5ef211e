-- Grain: one row per (bench_id, question_key, turn, judge_id, model_id, opponent_id, sample): each
-- grade, whose opponent_id is 0, and each match from both sides.
-- mark           the score, or the match's points
-- value, weight  what the bench's own figure counts: on a weighted bench, each verdict by its weight
create or replace view _store.marks as
select
    bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
    model_sample, opponent_sample, score as mark, score as value, 1 as weight
from _store.shown_results
join _store.bench_questions using (question_key)
where score is not null
union all
select
    bench_id, question_key, turn, judge_id, model_id, opponent_id, sample,
    model_sample, opponent_sample, points,
    if(methods.weighted, outcomes.weighted / weight, credit), if(methods.weighted, weight, 1)
from _store.outcomes as outcomes
join _store.methods as methods using (bench_id)
where models_of = 0 and opponent_id not in (select id from _store.names where is_hidden);
