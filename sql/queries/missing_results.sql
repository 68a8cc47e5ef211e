-- name: signs
-- For each model, the signs that its missing results are unlike the rest. A difference of means has
-- lost, kept and z. A difference of counts has hit, size, other_hit and other_size.
with marks as materialized (
    from _store.marks
    where bench_id = $bench and _store.is_kind(opponent_id, $basis)
        and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
),
-- A match is unusable if either of its verdicts is.
unusable as (
    select distinct
        question_key, turn, sample, unnest([model_id, opponent_id]) as model_id,
        unnest([opponent_id, model_id]) as opponent_id
    from _store.results as results
    where judge_id = $judge and list_contains($models::int[], results.model_id)
        and status not in ('ok', 'failed')
),
wanted as materialized (
    select
        question_key, turn, model_id, opponent_id, sample, category, mark,
        mark is null as missing, unusable.turn is not null as unusable
    from _store.asked
    join _store.questions using (question_key)
    left join marks using (bench_id, question_key, turn, judge_id, model_id, opponent_id, sample)
    left join unusable using (question_key, turn, model_id, opponent_id, sample)
    where models_of = $run and run_id = $run and bench_id = $bench and judge_id = $judge
        and _store.is_kind(opponent_id, $basis)
        and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
),
centred as (
    select *, mark - avg(mark) over (partition by model_id, opponent_id) as lead from wanted
),
-- What is known of a result even when it is missing: another judge's result, how the other models
-- did on that turn, and the answer's length.
known as (
    select model_id, question_key, missing, 'judge' as sign, label as name, marks.mark as x
    from wanted
    join marks using (question_key, turn, model_id, opponent_id, sample)
    join _store.labels on id = judge_id
    where judge_id <> $judge
    union all
    select
        model_id, question_key, missing, 'peers', '',
        (sum(lead) over same - coalesce(lead, 0))
        / nullif(count(lead) over same - (not missing)::int, 0)
    from centred
    window same as (partition by question_key, turn, opponent_id, sample)
    union all
    select model_id, question_key, missing, 'length', '', length(text)
    from wanted
    join (select question_key, turn, model_id, sample, text from _store.results where judge_id = 0)
        using (question_key, turn, model_id, sample)
),
moments as (
    select
        model_id, sign, name, avg(missing::int) as share, avg(x) as mean,
        avg(x) filter (where missing) as lost, avg(x) filter (where not missing) as kept,
        count(*) * var_pop(x) * share * (1 - share) as variance
    from known
    where x is not null
    group by model_id, sign, name
    having abs(lost - kept) > 1e-9
        and count(distinct question_key) filter (where missing) >= $fewest
),
influences as (
    select model_id, sign, name, sum((missing::int - share) * (x - mean)) as influence
    from known join moments using (model_id, sign, name)
    group by model_id, sign, name, question_key
),
-- The variance is the larger of the clustered and the plain one. The first is too small where few
-- results are missing, and the second where the turns of a question are alike.
means as (
    select
        model_id, sign, name, lost, kept,
        sum(influence) / sqrt(greatest(sum(influence * influence), variance)) as z
    from influences join moments using (model_id, sign, name)
    group by model_id, sign, name, lost, kept, variance
),
per_question as (
    select model_id, category, bool_or(missing) as missing, bool_or(unusable) as unusable
    from wanted
    group by model_id, category, question_key
),
-- One category against the model's others, and one model against the other models. An outage also
-- hits one model, but says nothing of its answers, so the second counts only unusable replies.
counts as (
    select
        model_id, 'category' as sign, category as name,
        count_if(missing)::int as hit, count(*) as size,
        (sum(hit) over own - hit)::int as other_hit, (sum(size) over own - size)::int as other_size
    from per_question
    group by model_id, category
    window own as (partition by model_id)
    union all
    select
        model_id, 'model', '', count_if(unusable)::int as hit, count(*) as size,
        (sum(hit) over () - hit)::int, (sum(size) over () - size)::int
    from per_question
    group by model_id
)
from means
union all by name
from counts where hit >= $fewest and other_size > 0
order by model_id, sign, name;
