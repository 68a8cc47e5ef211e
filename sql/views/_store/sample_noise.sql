-- Grain: one row per (run_id, bench_id, judge_id, model_id) that has grades.
-- noise  the pooled standard deviation between the samples of one turn; NULL with one sample
create or replace view _store.sample_noise as
select
    run_id, bench_id, judge_id, model_id, bench, judge, model,
    sqrt(sum(squares) / nullif(sum(graded - 1), 0)) as noise
from (
    select
        run_id, bench_id, judge_id, model_id, bench, judge, model,
        count(*) as graded, count(*) * var_pop(score) as squares
    from _store.scoped_results
    where models_of = run_id and score is not null
    group by run_id, bench_id, judge_id, model_id, bench, judge, model, question_key, turn
)
group by all;
