-- name: results
-- The answers, grades or verdicts among some models, with the two games of a match side by side.
-- FastChat judges one answer to a question, so this is the first sample.
select
    question_key, turn, model_id, opponent_id, status, text, score, choice, weight, truncated,
    coalesce(content, reply) as reply, prompt_name, prompt,
    call_id is null and file is not null as is_imported,
    epoch(coalesce(received_at, caller.created_at)) as tstamp
from _store.results
join _store.bench_questions using (question_key)
join _store.definitions as caller on id = case judge_id when 0 then model_id else judge_id end
left join _store.replies using (call_id, attempt)
left join _store.sources using (question_key, turn, judge_id, model_id, opponent_id, sample)
where bench_id = $bench and judge_id = $judge and sample = 1 and (opponent_id <> 0) = $pairwise
    and model_id in (select unnest($models::int[]))
    and opponent_id in (select unnest($models::int[]) union select 0)
order by greatest(model_id, opponent_id), least(model_id, opponent_id), turn, position

-- name: conversations
-- Each question of a bench, with each model that has answered it.
select distinct question_key, model_id
from _store.results join _store.bench_questions using (question_key)
where bench_id = $bench and judge_id = 0

-- name: later_sample
select sample from _store.latest_results join _store.bench_questions using (question_key)
where bench_id = $bench and sample > 1 limit 1

-- name: lone_verdict
select turn from _store.lone_verdicts where models_of = 0 and bench_id = $bench limit 1

-- name: opponents
-- How many opponents each model has met before one judge.
select model_id, count(distinct opponent_id)
from _store.latest_results join _store.bench_questions using (question_key)
where bench_id = $bench and judge_id = $judge and opponent_id <> 0
group by all

-- name: votes
-- A bench's votes, with the fields of MT-Bench's human judgments.
select
    question_id, model.label as model_a, opponent.label as model_b, written as winner,
    voter as judge, turn
from _store.votes
join _store.bench_questions using (question_key)
join _store.questions using (question_key)
join _store.labels as model on model.id = model_id
join _store.labels as opponent on opponent.id = opponent_id
where bench_id = $bench and not model.is_earlier and not opponent.is_earlier
order by all

-- name: current_answers
select question_id, turn, text from answers
where bench = $bench and status = 'ok' and sample = 1
    and model = $model

-- name: answers_of_any_version
select question_id, turn, text from answers
where bench = $bench and status = 'ok' and sample = 1
    and regexp_replace(model, '@v[0-9]+$', '') = $model

-- name: raters
-- The name of each judge and each group of voters.
select distinct rater from _store.opinions

-- name: agreement
-- How often two raters, given in sorted order, agree on each turn, with ties and without.
select turn, ties, total, agree, agreement from agreement
where list_sort([rater_a, rater_b]) = $raters order by turn, not ties
