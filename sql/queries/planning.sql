-- name: imported_answers
-- A model's answers that came from files.
select distinct file, question_id, turn, text
from _store.results
join _store.sources using (question_key, turn, judge_id, model_id, opponent_id, sample)
join _store.questions using (question_key)
where model_id = $model and judge_id = 0 and status = 'ok'
order by all;

-- name: unusable_results
-- The keys of the results that these calls left without a value.
select question_key, turn, judge_id, model_id, opponent_id, sample
from _store.results
where status <> 'ok' and call_id in (select unnest($calls::varchar[]));

-- name: reply_lengths
-- What these versions' calls have used in the last 20 runs that made any, and how long their answers
-- are in rough tokens.
with own as not materialized (from _store.replies where list_contains($ids::int[], caller_id)),
replies as (
    select
        count(*) as calls, avg(output_tokens), stddev_samp(output_tokens),
        sum(input_tokens) / sum(rough_tokens), avg(seconds),
        sum(cached_tokens) / sum(input_tokens), sum(cache_write_tokens) / sum(input_tokens)
    from own
    where input_tokens > 0 and output_tokens >= $shortest
        and run_id in (select distinct run_id from own order by run_id desc limit 20)
),
answers as (
    select count(*) as answers, avg(strlen(text) / 4), stddev_samp(strlen(text) / 4)
    from _store.results
    where text is not null and model_id in (select unnest($ids::int[]))
)
from replies, answers;

-- name: answered
-- The questions for which a model has a stored result.
select distinct question_key from _store.results where model_id = $model and judge_id = 0;

-- name: stored_samples
select coalesce(max(sample), 1) from _store.results where model_id = $model and judge_id = 0;

-- name: outdated_verdicts
-- The verdicts that showed other samples than they would now that $models have $samples. A whole
-- match of two unreused samples stands, also where a model's number has been lowered since.
with counts as (select unnest($models::int[]) as id, unnest($samples::int[]) as n)
select question_key, turn, judge_id, model_id, opponent_id, sample
from _store.results
join counts as own on own.id = model_id
join counts as other on other.id = opponent_id
where sample > 1 and list_contains($judges::int[], judge_id)
    and (model_sample, opponent_sample) <> ((sample - 1) % own.n + 1, (sample - 1) % other.n + 1)
qualify count_if(status = 'ok' and model_sample = opponent_sample) over (
    partition by
        question_key, turn, judge_id, sample,
        least(model_id, opponent_id), greatest(model_id, opponent_id)
) < 2;

-- name: columns_digests
-- The digests of the columns that a model's or judge's stored results were made with.
select question_key, columns_digest from _store.results where judge_id = $caller
union
select question_key, columns_digest from _store.results where model_id = $caller and judge_id = 0;

-- name: resting_on
-- The keys of a model's or judge's results on some questions, and of the judgments of those.
select question_key, turn, judge_id, model_id, opponent_id, sample
from _store.results
where $caller in (judge_id, model_id, opponent_id)
    and question_key in (select unnest($questions::bigint[]));

-- name: judgments_of
select question_key, turn, judge_id, model_id, opponent_id, sample
from _store.results
where judge_id <> 0 and question_key in (select unnest($questions::bigint[]));

-- name: voted_on
select distinct question_id
from _store.votes join _store.questions using (question_key)
where $caller in (model_id, opponent_id) and question_key in (select unnest($questions::bigint[]))
order by all;

-- name: renew_conversations
-- `batch` has the conversations of a log. One keeps the earliest day that it has had.
update _store.bench_questions as held
set tags = batch.tags, meta = batch.meta, day = least(held.day, batch.day::date)
from batch
where bench_id = $bench and held.question_key = batch.question_key and (
    held.tags <> batch.tags::varchar[]
    or held.meta::varchar is distinct from batch.meta::varchar
    or held.day > batch.day::date
);

-- name: add_conversations
insert into _store.bench_questions by name
with held as (from _store.bench_questions where bench_id = $bench)
select
    $bench as bench_id, question_key, tags, meta, coalesce(day::date, $today) as day,
    (select coalesce(max(position), -1) from held) + row_number() over (order by place) as position
from batch anti join held using (question_key);

-- name: orders
-- The order that each match of these models was given, by runs that played one.
select distinct question_key, turn, model_id, opponent_id, sample
from _store.run_picks
semi join _store.one_order_judges using (judge_id)
where model_id in (select unnest($models::int[])) and opponent_id in (select unnest($models::int[]));
