-- Grain: one row per (run_id, bench, judge, model): win_rates among that run's models only.
create or replace view run_win_rates as
select
    run_id, bench, judge, model, wins, losses, ties, win_rate, se, opponents, expected,
    matches, ci_low, ci_high, weighted_win_rate, weighted_low, weighted_high
from _store.win_stats
where pool = 'run' and slice = 'all';
