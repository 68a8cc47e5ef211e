-- Grain: one row per (bench_id, judge_id, model_id, pool): the one figure that stands for a bench.
-- figure   what `value` is: the bench's own figure if it has one, else the score, else the win rate
-- counted  the grades or matches that it rests on, of `expected`, on `questions` questions
-- pool     for a win rate, the opponents: all or current. Any other figure has null
create or replace view _store.headlines as
-- All the models of one bench and judge get the same figure: the one of lowest `precedence`.
with figures as (
    select
        bench_id, judge_id, model_id, bench, judge, model, 1 as precedence, 'score' as figure,
        score as value, ci_low, ci_high, graded as counted, expected, questions
    from _store.score_stats
    where run_id = 0 and slice = 'all'
    union all by name
    select
        bench_id, judge_id, model_id, bench, judge, model, 2 as precedence,
        if(weighted, 'weighted_win_rate', 'win_rate') as figure,
        if(weighted, weighted_win_rate, win_rate) as value,
        if(weighted, weighted_low, ci_low) as ci_low,
        if(weighted, weighted_high, ci_high) as ci_high,
        matches as counted, expected, questions, pool
    from _store.win_stats
    join _store.methods using (bench_id)
    where models_of = 0 and run_id = 0 and pool in ('all', 'current') and slice = 'all'
    union all by name
    select
        bench_id, judge_id, model_id, bench, judge, model, 0 as precedence, 'lc_win_rate' as figure,
        lc_win_rate as value, lc_low as ci_low, lc_high as ci_high, judged as counted, expected,
        judged as questions, judged, expected as judged_expected, read_by_token, comparable
    from _store.alpaca_rates
)
select * exclude (precedence)
from figures
window board as (partition by bench_id, judge_id)
qualify precedence = coalesce(
    min(precedence) filter (where value is not null) over board, min(precedence) over board
);
