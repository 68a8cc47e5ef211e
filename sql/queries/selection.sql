-- name: questions_and_models
-- The questions in a slice of a bench, and the models. $run limits both, unless it is 0. Then each
-- version is its latest measurement.
select
    (
        select list(distinct question_key)
        from _store.slices join _store.scopes using (bench_id, question_key)
        where bench_id = $bench and slice = $slice and run_id = $run
    ),
    (
        select list(id) from _store.labels
        where kind = 'model' and if(
            $run = 0, not is_earlier,
            id in (select model_id from _store.run_lineups where run_id = $run)
        )
    );
