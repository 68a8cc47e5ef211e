-- name: work
-- A judge's results on a bench, each with the model's sample that it showed, and then the model whose
-- answer is not stored, or else 0. A match needs both orders, also where the judge got to only one.
with answered as (
    select question_key, turn, model_id, sample
    from _store.results where judge_id = 0 and status = 'ok'
),
voted as (
    select
        question_key, turn, unnest([model_id, opponent_id, model_id, opponent_id]),
        unnest([opponent_id, model_id, 0, 0]), 1
    from _store.votes
),
judged as (
    select
        question_key, turn, model_id, opponent_id, sample, model_sample, opponent_sample,
        case
            when (question_key, turn, model_id, model_sample) not in (from answered) then model_id
            when (question_key, turn, opponent_id, opponent_sample) not in (from answered)
                then opponent_id
            else 0
        end as unanswered
    from _store.results
    join _store.bench_questions using (question_key)
    where bench_id = $bench and judge_id = $judge
        and (not $voted or (question_key, turn, model_id, opponent_id, sample) in (from voted))
)
select * exclude (opponent_sample) from judged
union
select question_key, turn, opponent_id, model_id, sample, opponent_sample, 0
from judged where opponent_id <> 0 and unanswered = 0;

-- name: judges
select distinct bench_id, judge_id
from _store.shown_results
join _store.bench_questions using (question_key)
where judge_id <> 0 and list_contains($benches::int[], bench_id);
