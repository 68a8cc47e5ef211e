-- name: results
-- The answers of one or two models to a question, and then each judge's results on them.
select
    case
        when judge_id = 0 then 'answer' when opponent_id = 0 then 'grade' else 'verdict'
    end as kind,
    bench, question_id, turn, judge, model, opponent, status, message, score,
    case choice when 'first' then model when 'second' then opponent else choice end as winner,
    coalesce(text, content, reply) as text, truncated, call_id,
    judge_id, model_id, opponent_id, prompt
from _store.bench_results
left join _store.replies using (call_id, attempt)
left join _store.sources using (question_key, turn, judge_id, model_id, opponent_id)
where bench_id = $bench and question_key = $question and model_id in ($model, $opponent)
    and (judge_id = 0 or (
        ($judge is null or judge_id = $judge) and opponent_id in ($model, $opponent)
    ))
order by judge nulls first, judge_id = 0 and model_id <> $model, turn, model_id <> $model;
