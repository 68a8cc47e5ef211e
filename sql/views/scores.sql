-- Grain: one row per (bench, judge, model).
-- score            the mean over all graded turns; NULL if there is none. For MT-Bench-101, the
--                  mean of its tasks' means, over the dialogues with every turn graded
-- ci_low, ci_high  a 95% interval, from `se`, which is clustered by question
-- graded           grades with a score, of `expected`: the turns in the whole bench, times samples.
--                  For a judge with `where`, or a model of logs, only its own turns are expected
-- wanted           those of `expected` that runs asked for; for imported grades, all
-- questions        those that the score rests on
-- truncated        answers that were cut off at the output cap
-- samples          the most answers to one question. A question weighs the same however many it has
-- noise            the pooled standard deviation between the samples of one turn; NULL with one
-- turn1, turn2     the score on the first turns alone, and on the second
create or replace view scores as
select
    bench, judge, model, score, se, ci_low, ci_high,
    max(score) filter (where part = '1') over own as turn1,
    max(score) filter (where part = '2') over own as turn2,
    graded, expected, truncated, scale_min, scale_max, questions, wanted, samples, noise
from _store.score_stats
left join _store.sample_noise using (run_id, bench_id, judge_id, model_id, bench, judge, model)
where run_id = 0 and slice in ('all', 'turn')
window own as (partition by bench_id, judge_id, model_id, bench, judge, model)
qualify slice = 'all';
