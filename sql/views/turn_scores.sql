-- Grain: one row per (bench, judge, model, turn). The columns are those of scores.
-- change                   this turn's score less turn 1's, over the `paired` questions with both
-- change_low, change_high  its 95% interval
-- paired                   the questions that have a grade on both this turn and turn 1
create or replace view turn_scores as
select
    bench, judge, model, try_cast(part as integer) as turn,
    score, se, ci_low, ci_high, graded, expected, truncated,
    change, change_low, change_high, paired, wanted
from _store.turn_stats
where run_id = 0 and slice = 'turn';
