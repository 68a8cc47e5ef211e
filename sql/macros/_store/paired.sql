-- Paired differences, computed in the same way as the views compute a score and its error.
-- A parameter that ends in _cte is the name of a common table expression in the calling query.

-- Grain: one row per (part, question_key): what the question adds to the old and the new figure.
-- pairs_cte    has part (any value to group by), question_key, turn, sample, old, new, old_weight
--              and new_weight
-- as_in_score  these are the grades of whole questions, so a bench's worst-turn rule applies
create or replace macro _store.question_totals(pairs_cte, of_bench, as_in_score) as table
with per_sample as (
    select
        part, question_key, sample, _stratum(category, worst) as stratum,
        count(distinct turn) as turns,
        _question_total(old * old_weight, asked, worst) as old,
        _question_total(new * new_weight, asked, worst) as new,
        _question_n(old, asked, worst) * avg(old_weight) as old_n,
        _question_n(new, asked, worst) * avg(new_weight) as new_n
    from query_table(pairs_cte)
    join (
        select
            question_key, turn, category, by_worst_turn and as_in_score as worst,
            count(*) over (partition by question_key) as asked
        from _store.bench_turns join _store.methods using (bench_id)
        where bench_id = of_bench
    ) using (question_key, turn)
    group by part, question_key, sample, category, worst, asked
    having old_n > 0
)
select
    part, question_key, stratum, max(turns) as turns,
    sum(old) / max(sample) as old, sum(new) / max(sample) as new,
    sum(old_n) / max(sample) as old_n, sum(new_n) / max(sample) as new_n
from per_sample
group by part, question_key, stratum;

-- Grain: one row per part: the new figure less the old, with its 95% interval.
-- totals_cte  has rows like those of question_totals
-- span        the largest difference that there can be
-- effective   the number of equal questions that would tell as much (Kish). Where a few long
--             questions weigh most, the plain count gives too narrow an interval
create or replace macro _store.differences(totals_cte, span) as table
-- The error of a difference of two ratios comes from each question's influence on it (the delta
-- method). Where the two have the same weights, that is the views' clustered error.
with influences as (
    select
        *,
        (new - new_n * sum(new) over own / sum(new_n) over own) / avg(new_n) over own
        - (old - old_n * sum(old) over own / sum(old_n) over own) / avg(old_n) over own as influence
    from query_table(totals_cte)
    window own as (partition by part, stratum)
),
per_stratum as (
    select
        part, _mean(old, old_n) as old_mean, _mean(new, new_n) as new_mean,
        _clustered_se(influence, 1) as stratum_se, count(*) as questions, sum(turns) as turns,
        pow(sum(old_n), 2) / sum(old_n * old_n) as effective
    from influences
    group by part, stratum
),
pooled as (
    select
        part, avg(old_mean) as old_value, avg(new_mean) as new_value,
        avg(new_mean - old_mean) as delta,
        _stratified_se(new_mean - old_mean, stratum_se) as se,
        sum(questions)::bigint as questions, sum(turns)::bigint as turns,
        greatest(floor(sum(effective) + 1e-6), least(2, sum(questions)))::bigint as effective
    from per_stratum
    group by part
)
select
    part, old_value, new_value, delta,
    _interval_end(delta, se, effective, -span) as ci_low,
    _interval_end(delta, se, effective, span) as ci_high,
    se, questions, turns, effective
from pooled;

-- Grain: one row per (question_key, turn, model_id, opponent_id): a judge's marks, averaged over
-- samples. Two models are paired on these, since their samples have nothing else in common.
-- as_in_score  where a bench scores the worst turn, each turn stands for the worst of its sample
create or replace macro _store.turn_means(of_bench, of_judge, as_in_score) as table
select
    question_key, turn, model_id, opponent_id,
    sum(counted * weight) / sum(weight) as value, avg(weight) as weight
from (
    select question_key, turn, model_id, opponent_id, weight, case
        when not (by_worst_turn and as_in_score and opponent_id = 0) then value
        when count(*) over own = len(turns) - first_turn + 1 then min(value) over own
    end as counted
    from _store.marks
    join _store.methods using (bench_id)
    join _store.questions using (question_key)
    where bench_id = of_bench and judge_id = of_judge
    window own as (partition by question_key, model_id, opponent_id, sample)
)
where counted is not null
group by question_key, turn, model_id, opponent_id;

-- Grain: one row per turn and opponent that two models can be paired on.
-- basis  'grades'; 'matches' between the two, where an even match is worth a half; or their matches
--        with 'shared opponents', each as its latest measurement
create or replace macro _store.model_pairs(of_bench, of_judge, old_id, new_id, basis, as_in_score)
as table
select
    question_key, turn, 1 as sample, old.value as old, new.value as new,
    old.weight as old_weight, new.weight as new_weight
from _store.turn_means(of_bench, of_judge, as_in_score) as old
join _store.turn_means(of_bench, of_judge, as_in_score) as new using (question_key, turn, opponent_id)
where basis <> 'matches' and _store.is_kind(opponent_id, basis)
    and old.model_id = old_id and new.model_id = new_id
    and opponent_id not in (select id from _store.names where is_earlier)
union all
select question_key, turn, 1, 0.5, value, 1, weight
from _store.turn_means(of_bench, of_judge, false)
where basis = 'matches' and model_id = new_id and opponent_id = old_id;

-- Grain: one row per grade, or per side of a match, that both judges have. `part` is the model.
-- shift, stretch  these put the new judge's grades on the old judge's scale
-- is_first_side   true for every grade, and for one of the two sides of a match
create or replace macro _store.judge_pairs(of_bench, old_id, new_id, basis, shift, stretch) as table
select
    model.label as part, opponent.label as opponent, question_key, question_id, turn, sample,
    old.value as old, shift + stretch * new.value as new,
    old.mark as old_mark, shift + stretch * new.mark as new_mark,
    old.weight as old_weight, new.weight as new_weight,
    opponent_id = 0 or model.sort_key < opponent.sort_key as is_first_side
from _store.marks as old
join _store.marks as new using (
    bench_id, model_id, opponent_id, question_key, turn, sample, model_sample, opponent_sample
)
join _store.questions using (question_key)
join _store.labels as model on model.id = model_id
left join _store.labels as opponent on opponent.id = opponent_id
where bench_id = of_bench and old.judge_id = old_id and new.judge_id = new_id
    and _store.is_kind(opponent_id, basis) and not model.is_earlier
    and opponent.is_earlier is not true;
