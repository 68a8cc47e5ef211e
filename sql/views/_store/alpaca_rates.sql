-- Grain: one row per (bench_id, judge_id, model_id). See the view alpaca_eval.
-- The fit is p = sigmoid(a * x + b * d + c), where x is the length term and d the difficulty. It is
-- made as the view is read, so it is never stale.
create or replace view _store.alpaca_rates as
with recursive shown as (
    select
        {bench_id: bench_id, judge_id: judge_id, model_id: model_id} as who, verdicts.*,
        (meta ->> 'difficulty')::double as d
    from _store.alpaca_verdicts as verdicts
    semi join _store.labels on id = baseline_id
),
lengths as (
    select question_key, model_id, sample, length(coalesce(text, '')) as size
    from _store.results
    where judge_id = 0 and question_key in (select question_key from shown)
),
per_question as materialized (
    select
        who, d, avg(y) as y, count_if(read_by_token) as read_by_token,
        bool_and(theirs.size = (meta ->> 'baseline_length')::int) as has_own_baseline,
        avg(theirs.size - own.size) filter (where y is not null) as gap
    from shown
    left join lengths as own using (question_key, model_id, sample)
    left join lengths as theirs
        on (theirs.question_key, theirs.model_id, theirs.sample) = (shown.question_key, baseline_id, 1)
    group by who, shown.question_key, d
),
raw as (
    select
        who, avg(y) as win_rate, stddev_samp(y) / sqrt(count(y)) as se, count(y) as judged,
        count_if(y > 0.5)::bigint as wins, count_if(y < 0.5)::bigint as losses,
        count_if(y = 0.5)::bigint as ties, sum(read_by_token)::bigint as read_by_token,
        bool_and(has_own_baseline) as has_own_baseline
    from per_question
    group by who
),
-- The baseline against itself, when told to be concise and when told to be verbose.
gamed as (
    select
        bench_id, style, (meta ->> 'difficulty')::double as d,
        (meta ->> 'baseline_length')::double - (meta ->> style)::double as gap
    from _store.bench_questions
    cross join (values ('concise_length'), ('verbose_length')) as styles(style)
    where bench_id in (select who.bench_id from raw)
),
-- A gamed row has a tenth of the weight and no intercept (`one`). Its y is in the two sums below.
points as materialized (
    select
        who, _length_term(gap, stddev_samp(gap) over (partition by who)) as x, d, y,
        1 as one, 1::double as weight
    from per_question
    where y is not null
    union all
    select who, _length_term(gap, stddev_samp(gap) over (partition by who, style)), d, 0, 0, 0.1
    from gamed
    join raw on bench_id = who.bench_id and judged > 0
),
-- Newton's method. No weight moves by more than 2 at a time, so that a step cannot overshoot far.
steps(who, step, w, h, moved) as (
    select
        who, 0, [0, 0, 0]::double[],
        null::struct(aa double, ab double, ac double, bb double, bc double, cc double), 1::double
    from raw
    union all
    select who, step + 1, [w[n] - move[n] / greatest(1, size / 2) for n in [1, 2, 3]], h, size
    from (
        select
            *, _solved(h, ga, gb, gc) as move,
            greatest(abs(move[1]), abs(move[2]), abs(move[3])) as size
        from (
            select
                who, step, any_value(w) as w,
                sum(miss * x) + 0.1 * 182.71 as ga, sum(miss * d) - 0.1 * 412.94 as gb,
                sum(miss * one) as gc,
                {
                    aa: sum(v * x * x), ab: sum(v * x * d), ac: sum(v * x * one),
                    bb: sum(v * d * d), bc: sum(v * d * one), cc: sum(v * one) + 1e-9
                } as h
            from (
                select
                    who, step, w, x, d, one, _sigmoid(w[1] * x + w[2] * d + w[3] * one) as p,
                    weight * (p - y) as miss, weight * p * (1 - p) as v
                from steps
                join points using (who)
                where moved > 1e-8 and step < 30
            )
            group by who, step
        )
    )
),
-- q is the chance of a win with an answer as long as the baseline's.
predicted as (
    select
        who, h, x, d, y - _sigmoid(w[1] * x + w[2] * d + w[3]) as residual,
        _sigmoid(w[2] * d + w[3]) as q, avg(q) over own as lc_win_rate, count(*) over own as n,
        avg(q * (1 - q) * d) over own as by_b, avg(q * (1 - q)) over own as by_c
    from (from steps qualify step = max(step) over (partition by who))
    join points using (who)
    where one = 1
    window own as (partition by who)
),
-- The delta method: each instruction moves the mean through its own q, and through the weights.
controlled as (
    select
        who, any_value(lc_win_rate) as lc_win_rate,
        -- Three weights can fit three instructions exactly, which says nothing of the error.
        stddev_samp(q + n * residual * (pull[1] * x + pull[2] * d + pull[3]))
            filter (where n > 3) / sqrt(count(*)) as lc_se
    from (select *, _solved(h, 0, by_b, by_c) as pull from predicted)
    group by who
)
select
    who.bench_id, who.judge_id, who.model_id,
    bench.label as bench, judge.label as judge, model.label as model,
    raw.* exclude (who, has_own_baseline), lc_win_rate, lc_se, expected,
    _interval_end(win_rate, se, judged, 0) as ci_low,
    _interval_end(win_rate, se, judged, 1) as ci_high,
    _interval_end(lc_win_rate, lc_se, judged, 0) as lc_low,
    _interval_end(lc_win_rate, lc_se, judged, 1) as lc_high,
    coalesce(has_own_baseline and if(
        (definition ->> '$.imported') is not null,
        coalesce(hashed_name, defined.name) = 'weighted_alpaca_eval_gpt4_turbo',
        ends_with(definition ->> '$.model', '/gpt-4-1106-preview')
            and (definition ->> '$.rubric') is null and (definition ->> '$.prompts') = '{}'
    ), false) as comparable
from raw
left join controlled using (who)
join (select bench_id as id, count(*) // 2 as expected from gamed group by all) as sizes
    on sizes.id = who.bench_id
join _store.labels as bench on bench.id = who.bench_id
join _store.labels as judge on judge.id = who.judge_id
join _store.labels as model on model.id = who.model_id
join _store.definitions as defined on defined.id = who.judge_id;
