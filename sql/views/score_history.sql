-- Grain: one row per (bench, judge, label): the score of each measurement of a model.
-- model            its version, as in the other views: the bare name if that is current, else NAME@vN
-- measured_at      when the measurement began, in UTC
-- measurement      the day of `refresh: daily`, or the label of --fresh; NULL for a plain run
-- score            as in `scores`, as are the interval and the counts
-- label            NAME@vN#M, which names this measurement in any command
-- is_accepted      a gate now holds the model against this measurement
-- wanted           those of `expected` that runs asked for
create or replace view score_history as
select
    version_label as model, judge, own.created_at as measured_at, own.measurement,
    score, ci_low, ci_high, bench, questions, graded, expected,
    own.name || '@v' || own.version || '#' || own.measurement_number as label,
    accepted.model_id is not null as is_accepted, wanted, scale_min, scale_max
from _store.measured_scores as scored
join _store.labels as labels on labels.id = scored.model_id
join _store.definitions as own on own.id = scored.model_id
join _store.definitions as of_bench on of_bench.id = bench_id
left join _store.accepted
    on accepted.model_id = scored.model_id and bench_name = of_bench.name and is_standing
where run_id = 0 and slice = 'all'
order by bench, judge, own.name, measured_at, own.version, own.measurement_number;
