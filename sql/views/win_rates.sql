-- Grain: one row per (bench, judge, model), over every stored match.
-- win_rate         a tie counts as half; NULL if there is no match. The samples of a match share
--                  one match's weight
-- ci_low, ci_high  a 95% interval, from `se`, which is clustered by question
-- matches          wins + losses + ties, of `expected`: opponents times turns and samples in the
--                  whole bench
-- wanted           those of `expected` that runs asked for; for imported matches, all
-- weighted_win_rate  each verdict alone, by its weight
-- orders           both, or one where a single verdict settles each match
-- wins, losses, ties  the matches that it won, lost and tied
-- opponents        the number of models that it met
-- weighted_low, weighted_high  the 95% interval of weighted_win_rate
create or replace view win_rates as
select
    bench, judge, model, wins, losses, ties, win_rate, se, opponents, expected,
    matches, ci_low, ci_high, weighted_win_rate, weighted_low, weighted_high, wanted, orders
from _store.win_stats
where models_of = 0 and run_id = 0 and pool = 'all' and slice = 'all';
