-- The rows of `qualifications` that an item counts in.
create or replace macro _qualified_in(set_name, subset, is_only) as case
    when is_only then ['all']
    when set_name = 'llmbar' and subset <> 'Natural' then ['all', 'adversarial', subset]
    else ['all', subset]
end;

-- Grain: one row per (judge_id, set_name, subset): the mean credit, with its interval.
-- items_cte  names a common table expression with rows like those of _store.qualified_items
-- lowest     the least that a credit can be
-- LLMBar's `adversarial` is the mean of four subsets, and not of their pairs.
create or replace macro _qualified_means(items_cte, lowest) as table
with per_question as (
    select
        judge_id, set_name, part, if(part = 'adversarial', subset, '') as stratum,
        sum(credit) as total, count(*) as n
    from (
        select *, unnest(_qualified_in(set_name, subset, in_set = in_subset)) as part
        from query_table(items_cte)
    )
    group by judge_id, set_name, part, stratum, cluster
),
strata as (
    select
        judge_id, set_name, part, _mean(total, n) as own_mean, _clustered_se(total, n) as own_se,
        count(*) as own_questions, sum(n) as own_items
    from per_question
    group by judge_id, set_name, part, stratum
),
pooled as (
    select
        judge_id, set_name, part as subset, avg(own_mean) as mean,
        sqrt(sum(own_se * own_se)) / count(*) as se, sum(own_questions)::bigint as questions,
        sum(own_items)::bigint as judged
    from strata
    group by judge_id, set_name, part
    having part <> 'adversarial' or count(own_se) = 4
)
select
    *,
    _interval_end(mean, se, questions, lowest) as ci_low,
    _interval_end(mean, se, questions, 1) as ci_high
from pooled;
