-- Grain: one row per (bench, judge, model, ability) of MT-Bench-101: the mean of its tasks' means.
-- The columns are those of scores.
-- ability  one of the bench's abilities, each of which groups some tasks
create or replace view ability_scores as
select
    bench, judge, model, part as ability,
    score, se, graded, expected, ci_low, ci_high, truncated, questions, wanted
from _store.score_stats
join _store.methods using (bench_id)
where run_id = 0 and slice = 'tag' and by_worst_turn;
