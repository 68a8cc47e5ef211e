-- Grain: one row per (judge_id, model_id): what the model loses when the questions are reworded.
-- scores_cte  names a common table expression with a row for each (judge_id, model_id, question_id),
--             and its `original` and `reworded` score
-- gap         the original score less the reworded, over `questions`
-- excess      the gap less the mean gap of the other controls, over the `compared` questions: those
--             that the model and every one of those controls have
-- lead        how far the model is ahead of those controls on the rewordings
create or replace macro _store.wording_gaps(scores_cte, control_ids, span) as table
with own as (
    select *, original - reworded as gap, list_contains(control_ids, model_id)::int as is_control
    from query_table(scores_cte)
),
per_question as (
    select
        *,
        if(
            sum(is_control) over alike = len(control_ids),
            nullif(len(control_ids) - is_control, 0),
            null
        ) as others,
        gap - (sum(is_control * gap) over alike - is_control * gap) / others as excess,
        reworded - (sum(is_control * reworded) over alike - is_control * reworded) / others as lead
    from own
    window alike as (partition by judge_id, question_id)
),
pooled as (
    select
        judge_id, model_id, avg(original) as original, avg(reworded) as reworded,
        avg(gap) as gap, stddev_samp(gap) / sqrt(count(gap)) as gap_se, count(gap) as questions,
        avg(excess) as excess, stddev_samp(excess) / sqrt(count(excess)) as se,
        count(excess) as compared, avg(lead) as lead
    from per_question
    group by judge_id, model_id
)
select
    *,
    _interval_end(gap, gap_se, questions, -span) as gap_low,
    _interval_end(gap, gap_se, questions, span) as gap_high,
    _interval_end(excess, se, compared, -2 * span) as ci_low,
    _interval_end(excess, se, compared, 2 * span) as ci_high
from pooled;
