-- An answer that only calls a tool has no length, and is left out.

-- name: grades
-- Each grade, with the log of its answer's length and a number for its turn of its question.
select
    question_key, score, doublings, model_id, dense_rank() over (order by question_key, turn)
from _store.latest_results
join _store.bench_questions using (question_key)
join (
    select question_key, turn, model_id, sample, log2(length(text)) as doublings
    from _store.results where text <> ''
) using (question_key, turn, model_id, sample)
where bench_id = $bench and judge_id = $judge and score is not null
order by all;

-- name: matches
-- Each match, with the log of the ratio of its answers' lengths.
with lengths as (
    select question_key, turn, model_id, sample as model_sample, log2(length(text)) as doublings
    from _store.results where text <> ''
)
select
    contests.question_key, points - 0.5, own.doublings - other.doublings,
    contests.model_id, opponent_id
from _store.contests as contests
join lengths as own using (question_key, turn, model_id, model_sample)
join lengths as other on (other.question_key, other.turn, other.model_id, other.model_sample)
    = (contests.question_key, contests.turn, opponent_id, opponent_sample)
where bench_id = $bench and judge_id = $judge and not is_history
order by all;
