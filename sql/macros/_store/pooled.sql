-- Grain: one row per part: the score of some questions or models, made as a model's own is.
-- questions_cte  names a common table expression with one row for each part and question, and the
--                figures of _store.question_scores
-- low, high      the ends of the scale
create or replace macro _store.pooled_scores(questions_cte, low, high) as table
with per_stratum as (
    select
        part, _mean(total, n) as mean, _clustered_se(total, n) as stratum_se,
        count(total) as questions, sum(graded) as graded, sum(wanted) as wanted,
        sum(truncated) as truncated, max(samples) as samples
    from query_table(questions_cte)
    group by part, stratum
),
per_part as (
    select
        part, avg(mean) as score, _stratified_se(mean, stratum_se) as se,
        sum(questions)::bigint as questions, sum(graded)::bigint as graded,
        sum(wanted)::bigint as expected, sum(truncated)::bigint as truncated,
        max(samples) as samples
    from per_stratum
    group by part
)
select
    *,
    _interval_end(score, se, questions, low) as ci_low,
    _interval_end(score, se, questions, high) as ci_high
from per_part;
