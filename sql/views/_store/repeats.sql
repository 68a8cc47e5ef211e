-- Grain: one row per (question_key, judge_id, lower_id, higher_id): two models that met on the
-- question in more than one sample. Each of those matches weighs 1 / samples, so that a question or
-- an opponent does not count for more because it was sampled more often.
create or replace view _store.repeats as
select
    question_key, judge_id,
    least(model_id, opponent_id) as lower_id, greatest(model_id, opponent_id) as higher_id,
    max(sample) as samples
from _store.results
where sample > 1 and opponent_id <> 0
group by all;
