-- Grain: one row per run_id.
-- status  running, complete, incomplete (results are missing), budget (it was reached),
--         detached (batches were left running), interrupted or error
-- sweep   the full path of its sweep file, or NULL if it had none
-- labels  what `run --label KEY=VALUE` gave it, as JSON, or NULL; `labels ->> 'KEY'` reads one
-- started_at  when it began, in UTC
-- finished_at  when it ended, in UTC; NULL while it runs, or if it was killed
-- questions  the number of questions that it was to ask
-- mtjudge_version  the release that ran it
create or replace view runs as
select
    run_id, started_at, finished_at, status,
    coalesce(label, 'probe') as bench, len(question_keys) as questions, mtjudge_version,
    runs.sweep, runs.labels
from _store.runs
left join _store.labels on id = bench_id;
