-- name: grades
-- A judge's $most lowest grades. The long texts are read only for those.
with lowest as materialized (
    select question_key, turn, judge_id, model_id, opponent_id, sample, details
    from _store.bench_results
    join _store.bench_questions using (bench_id, question_key)
    where bench_id = $bench and judge_id = $judge and opponent_id = 0 and score is not null
        and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
    order by score, position, turn, model, sample
    limit $most
)
select
    model, question_id, turn, sample, category, score,
    score >= (definition ->> '$.pass_mark')::double as passed,
    reason, lowest.details as criteria, question_key, model_id
from lowest
join _store.judgments using (question_key, turn, judge_id, model_id, opponent_id, sample)
join _store.bench_questions using (bench_id, question_key)
join _store.definitions on id = judge_id
where bench_id = $bench and judge_id = $judge
order by score, position, turn, model, sample;
