-- name: columns
-- The columns of each question in the current benches.
select bench, question_id, category, tags, meta
from questions
where bench in (select label from benches where is_current);

-- name: kinds
-- Whether any question has a tag, any has a day, and any model was measured afresh or accepted.
select
    exists (from _store.bench_questions where len(tags) > 0),
    exists (from _store.bench_questions where day is not null),
    exists (from _store.definitions where measurement is not null)
        or exists (from _store.acceptances);

-- name: nights
-- Each measurement of the models that were measured afresh or accepted, under their current names.
-- is_latest  its results are those that the rest of the report shows
with own as (
    select *, regexp_replace(label, '@v\d+#\d+$', '') as name from score_history where wanted > 0
)
select
    bench, judge, name as model, label, measured_at, measurement, is_accepted,
    score, ci_low, ci_high, questions, graded, wanted as expected,
    own.model = name and measured_at = max(measured_at) over (partition by own.model) as is_latest
from own
qualify bool_or(measurement is not null or is_accepted) over (partition by bench, judge, name)
    and count(*) over (partition by bench, judge, name) > 1
order by measured_at, label;

-- name: latency
select role, name, median, p95, calls from latency
where name in (select label from _store.labels where is_current)
order by role, median, name;
