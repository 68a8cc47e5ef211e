-- Grain: one row per (bench, judge, model_a, model_b, question_id, turn, sample) with both orders ok.
-- winner      model_a or model_b only where both orders agree, else tie
-- consistent  whether both orders gave the same verdict
-- sample_a, sample_b  the answers that met: `sample`, unless a model has fewer
-- points_a    what the match adds to model_a's win rate: 1, 0.5 or 0, or with `output: logprobs`
--             the mean of its two verdicts' probability_a
create or replace view matches as
select
    bench, judge, model as model_a, other.label as model_b, question_id, turn,
    case points when 1 then 'model_a' when 0 then 'model_b' else 'tie' end as winner,
    consistent, category, sample, model_sample as sample_a, opponent_sample as sample_b,
    credit as points_a
from _store.outcomes
join _store.questions using (question_key)
join _store.labels as own on own.id = model_id
join _store.labels as other on other.id = opponent_id
where models_of = 0 and orders = 'both' and bench is not null and own.sort_key < other.sort_key;
