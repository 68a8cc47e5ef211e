-- Grain: one row per (bench_id, question_key, turn, judge_id, model_id, opponent_id, sample).
-- Results with names in place of ids, under every version of the bench that has their question.
-- model_sorts_first  whether model sorts before opponent, by name, version and measurement
-- is_history         either is an earlier measurement
create or replace view _store.bench_results as
select
    results.*,
    bench_id, question_id, category,
    bench.label as bench, judge.label as judge, model.label as model, opponent.label as opponent,
    model.sort_key < opponent.sort_key as model_sorts_first,
    model.is_earlier or coalesce(opponent.is_earlier, false) as is_history,
    model.version_label as model_version, opponent.version_label as opponent_version
from _store.results as results
join _store.bench_questions using (question_key)
join _store.questions using (question_key)
join _store.labels as bench on bench.id = bench_id
join _store.labels as model on model.id = model_id
left join _store.labels as judge on judge.id = judge_id
left join _store.labels as opponent on opponent.id = opponent_id
-- A hidden judge or opponent has no label.
where (judge_id = 0 or judge.id is not null) and (opponent_id = 0 or opponent.id is not null);
