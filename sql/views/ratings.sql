-- Grain: one row per (bench, judge, source, style_control, model): a Bradley-Terry fit of every
-- stored match or vote, on the Elo scale. The mean of each group is 1000.
-- judge                    a judge, or where source is votes a group of voters
-- rating_low, rating_high  a 95% interval, from resampling whole questions
-- group_number             models in different groups never met, and cannot be compared
-- note                     why the rating rests on a prior, as for an undefeated model
-- stale                    results have come in since the fit; the next run or import renews it
-- style_control            true only for fits that format 1 stored; `results --style-control` makes
--                          its own
-- orders                   both, or one where a single verdict settles each match; NULL for votes
-- source                   matches, for a judge, or votes
-- rank                     its place by rating within its group, from 1
-- rank_best, rank_worst    the range of places that the intervals allow
-- matches                  the matches or votes that the rating rests on
-- opponents                the number of models that it met
create or replace view ratings as
select
    bench.label as bench, coalesce(judge.label, voter_group) as judge,
    if(judge_id = 0, 'votes', 'matches') as source, style_control, model.label as model,
    rating, rating_low, rating_high, rank, rank_best, rank_worst, group_number, note,
    wins + losses + ties as matches, opponents, questions,
    fitted.evidence <> present.evidence as stale,
    case when judge_id in (from _store.one_order_judges) then 'one' when judge_id <> 0 then 'both' end
        as orders
from _store.ratings as fitted
join _store.evidence as present using (bench_id, judge_id, voter_group, style_control)
join _store.labels as bench on bench.id = bench_id
join _store.labels as model on model.id = model_id
left join _store.labels as judge on judge.id = judge_id
where not model.is_earlier;
