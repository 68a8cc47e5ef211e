-- Grain: one row per (models_of, run_id, bench_id, question_key, turn, judge_id, model_id,
-- opponent_id, sample): each result under every scope that has its question and its model.
-- bench  NULL for an audit's own
-- Hidden opponents are still here. The views above drop them, with a join that they make anyway.
create or replace view _store.scoped_results as
select results.*, models_of, run_id, bench_id, bench.label as bench, judge.label as judge, model
from _store.results as results
join _store.entrants using (model_id)
join _store.scopes using (run_id, question_key)
left join _store.labels as bench on bench.id = bench_id
left join _store.labels as judge on judge.id = judge_id
where judge_id = 0 or judge.id is not null;
