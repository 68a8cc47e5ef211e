-- Grain: one row per (bench, judge, model, category). The columns are those of win_rates.
create or replace view category_win_rates as
select
    bench, judge, model, part as category, wins, losses, ties, win_rate, se, opponents, expected,
    matches, ci_low, ci_high, weighted_win_rate, weighted_low, weighted_high, wanted, orders
from _store.win_stats
where models_of = 0 and run_id = 0 and pool = 'all' and slice = 'category';
