-- name: scores
-- The history of the models with these labels. As on a board, `expected` is what was asked for.
select * exclude (wanted) replace (wanted as expected)
from score_history
where wanted > 0 and list_contains($benches::varchar[], bench)
    and list_contains($judges::varchar[], judge) and label in (select unnest($models::varchar[]))
order by bench, judge, regexp_replace(label, '@v\d+#\d+$', ''), measured_at, label;

-- name: ids_of_run
select distinct unnest([bench_id, judge_id, model_id])
from _store.run_lineups join _store.runs using (run_id)
where run_id = $run;
