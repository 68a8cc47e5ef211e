-- name: results
-- The answers of one or two models to a question, and then each judge's results on them.
with own as (
    select
        case
            when judge_id = 0 then 'answer' when opponent_id = 0 then 'grade' else 'verdict'
        end as kind,
        bench, question_id, turn, judge, model, opponent, status, message, score,
        case choice when 'first' then model when 'second' then opponent else choice end as winner,
        coalesce(text, content, reply, if(status = 'ok', message, null)) as text,
        truncated, call_id, sample,
        judge_id, model_id, opponent_id, model_sample, opponent_sample, prompt,
        columns_digest, bench_results.details
    from _store.bench_results
    left join _store.replies using (call_id, attempt)
    left join _store.sources using (question_key, turn, judge_id, model_id, opponent_id, sample)
    where bench_id = $bench and question_key = $question and model_id in ($model, $opponent)
        and (judge_id = 0 or (
            ($judge is null or judge_id = $judge) and opponent_id in ($model, $opponent)
        ))
)
from own
-- A match of a later sample may show an earlier answer, which then comes with it.
where $sample is null or sample = $sample or (kind = 'answer' and (model_id, sample) in (
    select (model_id, model_sample) from own where sample = $sample
))
order by judge nulls first, judge_id = 0 and model_id <> $model, sample, turn, model_id <> $model;
