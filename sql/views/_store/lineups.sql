-- Grain: one row per (bench_id, judge_id, model_id, opponent_id) that has results or should have.
-- A model whose every call failed shows as 0 of N, until its judge next runs without it.
create or replace view _store.lineups as
(
    select bench_id, judge_id, model_id, opponent_id
    from _store.run_lineups
    join _store.runs using (run_id)
    qualify run_id = max(run_id) over (partition by bench_id, judge_id)
)
union
select bench_id, judge_id, model_id, opponent_id
from _store.results
join _store.bench_questions using (question_key);
