-- Grain: that of run_picks, with the run's bench.
-- is_superseded  a later run has since decided whether the row fits its judge's `where`. After an
--                edit it may not, and is then no longer asked for
create or replace view _store.picks as
select picks.*, bench_id, coalesce(run_id < last_run_id, false) as is_superseded
from _store.run_picks as picks
join _store.runs using (run_id)
left join (
    select judge_id, model_id, opponent_id, sample, question_key, max(run_id) as last_run_id
    from (
        select run_id, judge_id, model_id, opponent_id, sample, unnest(question_keys) as question_key
        from _store.run_lineups
        join _store.runs using (run_id)
        join _store.definitions on id = judge_id
        where (definition ->> '$.where') is not null
    )
    group by all
) using (judge_id, model_id, opponent_id, sample, question_key);
