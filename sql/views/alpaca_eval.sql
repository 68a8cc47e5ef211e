-- Grain: one row per (bench, judge, model) on AlpacaEval 2. The baseline has none: its rates are 0.5.
-- win_rate        the mean of the judge's probability that the model beats the baseline
-- lc_win_rate     the rate predicted for answers as long as the baseline's
-- judged          the instructions with a verdict, of `expected`. Samples are averaged within each
-- ci_low, ci_high, lc_low, lc_high  the 95% intervals of the two rates
-- wins, losses, ties  instructions where the probability is above, below or exactly 0.5
-- read_by_token   the verdicts that came with no probabilities, and count as 1 or 0
-- comparable      whether the judge, its prompt and the baseline's answers are the leaderboard's
-- se, lc_se       the standard errors of win_rate and of lc_win_rate
create or replace view alpaca_eval as
select
    model, win_rate, se, lc_win_rate, judged, judge, bench, expected, ci_low, ci_high,
    lc_se, lc_low, lc_high, wins, losses, ties, read_by_token, comparable
from _store.alpaca_rates;
