-- name: kinds
-- Whether any grade, and whether any verdict, is stored or was asked for, of the models of $run,
-- and whether the database holds any second sample.
select
    coalesce(bool_or(opponent_id = 0), false), coalesce(bool_or(opponent_id <> 0), false),
    exists (from _store.results where sample > 1)
from (
    select judge_id, opponent_id
    from _store.shown_results
    semi join (from _store.entrants where models_of = $run) using (model_id)
    union all
    select judge_id, opponent_id from _store.called_lineups where $run in (0, run_id)
)
where judge_id <> 0;

-- name: judged
-- Each model's score and win rate in each part of a slice, best first. These views take long to
-- plan, so each is read once, and not at all where the database has nothing for it.
with scored as materialized (
    from _store.turn_stats
    where $has_grades and run_id = $run and wanted > 0
        and (slice = $slice or (slice = 'turn' and $slice = 'all'))
        and ($bench is null or bench_id = $bench) and ($judge is null or judge_id = $judge)
        and ($models is null or list_contains($models::int[], model_id))
),
graded as (from scored where slice = $slice),
turns as (
    select
        bench_id, judge_id, model_id,
        max(score) filter (where part = '1') as turn1, max(score) filter (where part = '2') as turn2
    from scored
    where slice = 'turn'
    group by all
),
played as (
    from _store.win_stats
    where $has_verdicts and slice = $slice and pool = $pool and models_of = $run and run_id = $run
        and (wanted > 0 or slice = 'all')
        and ($bench is null or bench_id = $bench) and ($judge is null or judge_id = $judge)
        and ($models is null or list_contains($models::int[], model_id))
),
shown as (
    select id from _store.labels where $all_versions or is_current or id in ($bench, $judge, $base)
)
select
    bench, judge, model, part, score, graded.se, graded.ci_low, graded.ci_high,
    graded.graded, graded.wanted as expected, truncated, graded.questions, scale_min, scale_max,
    win_rate, played.ci_low as win_rate_low, played.ci_high as win_rate_high,
    wins, losses, ties, opponents, matches, played.wanted as matches_expected,
    played.questions as match_questions, weighted_win_rate, weighted_low, weighted_high,
    samples, noise, turn1, turn2, change, change_low, change_high, paired, orders,
    bench_id, judge_id, model_id, if($slice = 'turn', '', part) as section
from graded
full join played using (bench_id, judge_id, model_id, part, bench, judge, model)
left join turns using (bench_id, judge_id, model_id)
left join (
    select bench_id, judge_id, model_id, noise
    from _store.sample_noise
    where $has_grades and $has_samples and run_id = $run and $slice = 'all'
        and ($bench is null or bench_id = $bench) and ($judge is null or judge_id = $judge)
        and ($models is null or list_contains($models::int[], model_id))
) using (bench_id, judge_id, model_id)
join (select bench_id, by_worst_turn from _store.methods) using (bench_id)
where (by_worst_turn or not $abilities) and if(
    $run = 0,
    bench_id in (from shown) and judge_id in (from shown) and model_id in (from shown),
    (judge_id, model_id) in (select (judge_id, model_id) from _store.run_lineups where run_id = $run)
)
-- A model's turns stay together, and are ranked by their mean. Other parts are ranked one by one.
order by
    bench, judge, section,
    avg(score) over (partition by bench, judge, model, section) desc nulls last,
    avg(win_rate) over (partition by bench, judge, model, section) desc nulls last,
    model, try_cast(part as integer);

-- name: pooled
-- The score of each group of models, which $numbers gives for $models. It is made as one model's is,
-- but a question is one cluster across the whole group.
with per_question as (
    select
        number as part, stratum, sum(total) as total, sum(n) as n, sum(graded) as graded,
        sum(wanted) as wanted, sum(truncated) as truncated, max(samples) as samples
    from _store.question_scores
    join (select unnest($models::int[]) as model_id, unnest($numbers::int[]) as number)
        using (model_id)
    where run_id = $run and bench_id = $bench and judge_id = $judge and slice = 'all'
        and list_contains($models::int[], model_id)
    group by number, question_key, stratum
)
from _store.pooled_scores('per_question', $low, $high)
order by part;

-- name: columns
-- What the questions of a bench or run can be grouped by. Their long texts are not read.
select question_key, question_id, category, tags, meta, day
from _store.scopes
join _store.bench_questions using (bench_id, question_key)
join _store.questions using (question_key)
where bench_id = $bench and run_id = $run
order by position;

-- name: parted
-- Each model's score by each of $judges in each part, which the parallel $parts gives for $keys.
-- The judges' scales end at $lows and $highs.
with per_question as (
    select question_scores.* replace ({judge_id: judge_id, model_id: model_id, own: own} as part)
    from _store.question_scores as question_scores
    join (select unnest($keys::bigint[]) as question_key, unnest($parts::varchar[]) as own)
        using (question_key)
    where run_id = $run and bench_id = $bench and slice = 'all'
        and list_contains($judges::int[], judge_id) and list_contains($models::int[], model_id)
)
select part.judge_id, part.model_id, part.own as part, scored.* exclude (part)
from _store.pooled_scores(
    'per_question',
    ($lows::double[])[list_position($judges::int[], part.judge_id)],
    ($highs::double[])[list_position($judges::int[], part.judge_id)]
) as scored
where expected > 0
order by scored.part.own::int, score desc nulls last, scored.part.model_id;

-- name: has_repeats
-- Whether the judge has seen a match in more than one sample.
select exists (from _store.repeats where judge_id = $judge_id);

-- name: voted
-- Each model's win rate by one group of voters, in each part of a slice.
select
    bench.label as bench, voter_group as judge, model.label as model, part, bench_id, model_id,
    win_rate, ci_low as win_rate_low, ci_high as win_rate_high,
    wins, losses, ties, opponents, matches, questions as match_questions,
    'rating' as headline, 'votes' as source
from _store.vote_stats
join _store.labels as bench on bench.id = bench_id
join _store.labels as model on model.id = model_id
where bench_id = $bench_id and voter_group = $voter_group and slice = $slice
    and (model.is_current or $all_versions)
    and ($models is null or list_contains($models::int[], model_id))
order by part, win_rate desc, model;

-- name: headlines
select *, model as version from _store.headlines order by bench, judge, model;
