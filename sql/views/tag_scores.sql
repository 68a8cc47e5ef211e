-- Grain: one row per (bench, judge, model, tag). The columns are those of scores.
-- tag  one of the questions' tags; a question counts under each of its own
create or replace view tag_scores as
select
    bench, judge, model, part as tag,
    score, se, graded, expected, ci_low, ci_high, truncated, questions, wanted
from _store.score_stats
where run_id = 0 and slice = 'tag';
