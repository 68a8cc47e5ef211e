-- Grain: one row per (bench, judge, model_a, model_b, question_id, turn) with both orders ok.
-- winner      model_a or model_b only where both orders agree, else tie
-- consistent  whether both orders gave the same verdict
create or replace view matches as
select
    bench, judge, model as model_a, opponent as model_b, question_id, turn,
    case points when 1 then 'model_a' when 0 then 'model_b' else 'tie' end as winner,
    consistent, category
from _store.bench_results
join _store.outcomes using (question_key, turn, judge_id, model_id, opponent_id)
where model_sorts_first;
