-- Grain: one row per (bench, judge, model, opponent); each pair appears from both sides.
-- The columns are those of win_rates. Against its baseline, weighted_win_rate is Arena-Hard's score.
create or replace view head_to_head as
select
    bench, judge, model, label as opponent, wins, losses, ties, win_rate, weighted_win_rate,
    expected, matches, se, ci_low, ci_high, weighted_low, weighted_high, wanted, orders
from _store.win_stats
join _store.labels on id = pool_id
where models_of = 0 and run_id = 0 and pool = 'rival' and slice = 'all';
