-- name: rates
-- The rows of the leaderboard, chosen as `leaderboard.judged` chooses its own.
with shown as (
    select id from _store.labels where $all_versions or is_current or id in ($bench, $judge, $base)
)
select
    bench, judge, model, bench_id, judge_id, model_id, win_rate, ci_low as win_rate_low,
    ci_high as win_rate_high, wins, losses, ties, lc_win_rate, lc_low, lc_high, judged,
    expected as judged_expected, read_by_token, comparable
from _store.alpaca_rates
where ($bench is null or bench_id = $bench) and ($judge is null or judge_id = $judge)
    and ($models is null or list_contains($models::int[], model_id))
    and if(
        $run = 0,
        bench_id in (from shown) and judge_id in (from shown) and model_id in (from shown),
        (bench_id, judge_id, model_id) in (
            select (bench_id, judge_id, model_id)
            from _store.run_lineups join _store.runs using (run_id)
            where run_id = $run
        )
    )
order by lc_win_rate desc nulls last, model;

-- name: outputs
select category as dataset, turns[1] as instruction, coalesce(text, '') as output, model as generator
from _store.bench_results
join (select question_key, turns from _store.questions) using (question_key)
join (select bench_id, question_key, position from _store.bench_questions) using (bench_id, question_key)
join _store.definitions on id = bench_id
where (definition ->> '$.source') = 'alpaca-eval-2' and coalesce(bench_id = $bench, is_current)
    and judge_id = 0 and sample = 1 and status in ('ok', 'empty') and not is_history
order by model, position;

-- name: annotations
with answers as not materialized (
    select question_key, model_id, label, coalesce(text, '') as text
    from _store.results
    join _store.labels on id = model_id
    where judge_id = 0 and sample = 1 and not is_earlier
)
select
    turns[1] as instruction, theirs.text as output_1, theirs.label as generator_1, category as dataset,
    own.text as output_2, own.label as generator_2, judge.label as annotator, 1 + y as preference,
    baseline_first, read_by_token
from _store.alpaca_verdicts as verdicts
join _store.questions using (question_key)
join answers as own using (question_key, model_id)
join answers as theirs on (theirs.question_key, theirs.model_id) = (verdicts.question_key, baseline_id)
join _store.labels as judge on judge.id = judge_id
join _store.labels as bench on bench.id = bench_id
where coalesce(bench_id = $bench, bench.is_current) and sample = 1
order by generator_2, annotator, position;
