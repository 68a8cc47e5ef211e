-- Private, like _store. They live in main because an attached file finds its macros only there.

-- Aggregates over one row for each question, where `total` is the sum of its `n` values.
-- A question with no values has a NULL total.

create or replace macro _mean(total, n) as sum(total) / nullif(sum(n), 0);

-- The standard error of the mean, clustered by question. NULL for a single question.
-- The square of (total - n * mean) is multiplied out, so that one pass over the rows gives it.
create or replace macro _clustered_se(total, n) as sqrt(
    count(total) / nullif(count(total) - 1, 0) * greatest(
        0,
        sum(total * total)
        - 2 * _mean(total, n) * sum(total * n)
        + pow(_mean(total, n), 2) * sum(n * n)
    )
) / nullif(sum(n), 0);

-- The 97.5th percentile of Student's t: a table, then the Cornish-Fisher series.
create or replace macro _t975(df) as case
    when df between 1 and 9 then [
        12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157
    ][df]::double
    when df > 9 then
        1.959964 + 2.372271 / df + 2.822499 / pow(df, 2) + 2.555850 / pow(df, 3)
        + 1.589534 / pow(df, 4)
end;

-- The end of a 95% interval that lies toward `edge`, an end of the scale, and never past it.
-- Where all the questions agree the standard error is 0, yet the mean is not certain: a share of
-- up to 1 - 0.025^(1/questions) of unseen questions could lie at the edge (Clopper-Pearson).
create or replace macro _interval_end(mean, se, questions, edge) as
mean + sign(edge - mean) * least(
    abs(edge - mean),
    case
        when se > 1e-6 then _t975(questions - 1) * se
        else abs(edge - mean) * (1 - pow(0.025, 1 / nullif(questions, 0)))
    end
);

-- Grain: one row per part: how often two raters agree, and Cohen's kappa, with intervals.
-- questions_cte  has a row for each part and question, with sums over the question's `n` comparisons:
--   same       those that agree
--   apart      how far apart the two opinions are: 0 or 1, or for grades the squared difference
--   by_chance  how far each of the two is, on average, from all of the other rater's opinions
-- Kappa's error comes from each question's influence on it (the delta method).
create or replace macro _agreements(questions_cte) as table
with shares as (
    select
        *, sum(apart) over own / sum(n) over own as observed,
        sum(by_chance) over own / sum(2 * n) over own as chance
    from query_table(questions_cte)
    window own as (partition by part)
),
pooled as (
    select
        part, sum(same) as agree, sum(n) as total, count(*) as questions,
        _mean(same, n) as agreement, _clustered_se(same, n) as se,
        if(max(chance) > 1e-9, 1 - max(observed) / max(chance), null) as kappa,
        _clustered_se(apart - observed / nullif(chance, 0) * (by_chance - chance * n), 1)
        / nullif(max(chance) * avg(n), 0) as kappa_se
    from shares
    group by part
)
select
    part, agree, total, questions, agreement, kappa,
    _interval_end(agreement, se, questions, 0) as ci_low,
    _interval_end(agreement, se, questions, 1) as ci_high,
    _interval_end(kappa, kappa_se, questions, -1) as kappa_low,
    _interval_end(kappa, kappa_se, questions, 1) as kappa_high
from pooled;

-- Grain: one row per (bench, judge, model, part): the share that passed, estimated as a score is.
-- passes_cte  names a common table expression with rows like those of _store.passes, and a `part`
create or replace macro _pass_rates(passes_cte) as table
with per_question as (
    select
        bench, judge, model, part,
        count(*) filter (where passed) as passes, count(passed) as graded, count(*) as expected,
        sum(passed::int) / max(if(is_stored, sample, 1)) as total,
        count(passed) / max(if(is_stored, sample, 1)) as n
    from query_table(passes_cte)
    group by bench, judge, model, part, question_key
),
pooled as (
    select
        bench, judge, model, part, sum(passes)::bigint as passed, sum(graded)::bigint as graded,
        sum(expected)::bigint as expected, _mean(total, n) as pass_rate,
        _clustered_se(total, n) as se, count(total) as questions
    from per_question
    group by bench, judge, model, part
)
select
    *,
    _interval_end(pass_rate, se, questions, 0) as ci_low,
    _interval_end(pass_rate, se, questions, 1) as ci_high
from pooled;
