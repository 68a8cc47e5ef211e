-- Grain: one row per (run_id, bench, judge, model): win_rates among that run's models only, on
-- every question that they have matches for. The columns are those of win_rates.
create or replace view run_win_rates as
select
    models_of as run_id, bench, judge, model, wins, losses, ties, win_rate, se, opponents, expected,
    matches, ci_low, ci_high, weighted_win_rate, weighted_low, weighted_high, wanted, orders
from _store.win_stats as win_stats
where models_of <> 0 and win_stats.run_id = 0 and pool = 'all' and slice = 'all';
