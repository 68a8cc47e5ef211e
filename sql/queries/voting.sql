-- name: next_pair
-- A random pair that the voter has not voted on. Pairs that a judge has matched or graded come
-- first, since those can be compared with a vote. The lists hold votes that may not be stored yet.
with answered as (
    select question_key, turn, model_id, label, name, bench_id
    from _store.results
    join _store.labels on id = model_id and is_current
    join _store.bench_questions using (question_key)
    where judge_id = 0 and sample = 1 and status = 'ok'
        and bench_id in (select id from _store.labels where is_current)
),
pairs as (
    select
        bench_id, question_key, turn, one.model_id, other.model_id as opponent_id,
        one.label as model, other.label as opponent
    from answered as one
    join answered as other using (bench_id, question_key, turn)
    where one.name < other.name
),
voted as (
    select question_key, turn, model_id, opponent_id from _store.votes where voter = $voter
    union all
    select
        unnest($keys::bigint[]), unnest($turns::int[]),
        unnest($models::int[]), unnest($opponents::int[])
),
graded as (
    select distinct question_key, turn, model_id
    from _store.results where score is not null and sample = 1
)
select pairs.*, label as bench, question_id
from pairs
anti join (
    from voted union all select question_key, turn, opponent_id, model_id from voted
) using (question_key, turn, model_id, opponent_id)
left join (
    select distinct question_key, turn, model_id, opponent_id, true as matched
    from _store.outcomes where models_of = 0 and sample = 1
) using (question_key, turn, model_id, opponent_id)
left join (select *, true as one_graded from graded) using (question_key, turn, model_id)
left join (select question_key, turn, model_id as opponent_id, true as other_graded from graded)
    using (question_key, turn, opponent_id)
join _store.labels on id = bench_id
join _store.questions using (question_key)
order by matched nulls last, (one_graded and other_graded) nulls last, random()
limit 1;

-- name: question
from _store.questions where question_key = $question;

-- name: stored
select vote_key from _store.votes where voter = $voter;

-- name: created_at
select min(coalesce(merged_at, created_at)) from _store.definitions;
