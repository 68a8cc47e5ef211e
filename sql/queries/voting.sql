-- name: pairs
-- The pairs of current models' first answers, on $benches, with what is known of each.
-- is_shown    both answers are stored, so that a voter can be shown them
-- is_matched  $judge, or any judge if that is 0, was asked about it. A failure counts, so that
--             asking again does not outgrow the votes.
with benches as (
    select question_key, question_id, min(label) as bench
    from _store.bench_questions
    join _store.labels on id = bench_id
    join _store.questions using (question_key)
    where list_contains($benches::int[], bench_id)
    group by all
),
own as (
    select question_key, turn, judge_id, model_id, opponent_id, status, score
    from _store.results semi join benches using (question_key)
    where sample = 1
),
answered as (
    select question_key, turn, model_id, bool_or(score is not null) as is_graded
    from own
    where opponent_id = 0
    group by all
    having bool_or(judge_id = 0 and status = 'ok')
),
found as (
    select
        question_key, turn, one.model_id, other.model_id as opponent_id,
        true as is_shown, false as is_matched, one.is_graded and other.is_graded as is_graded
    from answered as one
    join answered as other using (question_key, turn)
    where one.model_id < other.model_id
    union all
    select
        question_key, turn, least(model_id, opponent_id), greatest(model_id, opponent_id),
        false, true, false
    from (
        select question_key, turn, model_id, opponent_id from own
        where opponent_id <> 0 and $judge in (0, judge_id)
            and judge_id in (select id from _store.labels)
        union all
        select question_key, turn, model_id, opponent_id from _store.votes
        where $judge = 0 and _is_model_voter(voter)
    )
)
select
    question_key, turn, model_id, opponent_id, bench, question_id,
    if(one.name < other.name, one.label, other.label) as model,
    if(one.name < other.name, other.label, one.label) as opponent,
    one.name < other.name as is_in_order,
    bool_or(is_shown) as is_shown, bool_or(is_matched) as is_matched,
    bool_or(is_graded) as is_graded
from found
join benches using (question_key)
join _store.labels as one on one.id = model_id and one.is_current
join _store.labels as other on other.id = opponent_id and other.is_current
group by all
order by model_id, opponent_id, turn, question_key;

-- name: disputed
-- The pairs on which two judges choose differently. A judge's matches go before its grades.
select question_key, turn, least(model_id, opponent_id), greatest(model_id, opponent_id)
from (
    select
        question_key, turn, model_id, opponent_id,
        arg_min(wins - losses, length(rater)) as side
    from _store.opinions
    where list_contains($judges::int[], judge_id) and model_sample = 1 and opponent_sample = 1
    group by question_key, turn, model_id, opponent_id, judge_id
)
group by all
having min(side) <> max(side);

-- name: taken
-- The pairs of a population that have a vote, or are on a sheet.
select question_key, turn, least(model_id, opponent_id), greatest(model_id, opponent_id)
from (from _store.votes union all by name from _store.ballots)
where population_key = $population;

-- name: corrects
-- Whether a population holds all the matches of some judge, as votes that correct it must.
select count(*) > 0
from (
    select 1
    from _store.correctable
    left join (
        select unnest(question_keys) as question_key, turn, model_id as low_id,
            opponent_id as high_id, true as is_member
        from _store.populations
        where population_key = $population
    ) using (question_key, turn, low_id, high_id)
    group by bench, judge
    having count(is_member) = count(*)
);

-- name: people
select distinct voter from _store.votes where not _is_model_voter(voter);

-- name: ballots
from _store.ballots where list_contains($keys::varchar[], ballot_key);

-- name: benches_of
select distinct name
from _store.bench_questions join _store.definitions on id = bench_id
where list_contains($questions::bigint[], question_key)
order by all;

-- name: question
from _store.questions where question_key = $question;

-- name: stored
-- A withdrawn vote is among them, since its voter has seen the names.
from _store.votes where voter = $voter
union all by name
from _store.skips where voter = $voter and written = 'withdrawn';

-- name: state
-- Changes whenever `pairs` or `disputed` may have, but not with a person's vote.
select
    (
        select sum(hash(
            question_key, turn, judge_id, model_id, opponent_id, sample, status, score, choice
        ))
        from _store.results
    ),
    (select sum(hash(vote_key, choice)) from _store.votes where _is_model_voter(voter)),
    (select sum(hash(definitions)) from _store.definitions),
    (select sum(hash(bench_questions)) from _store.bench_questions);

-- name: created_at
select min(coalesce(merged_at, created_at)) from _store.definitions;

-- name: models_created_at
select id, created_at::varchar from _store.definitions where kind = 'model';
