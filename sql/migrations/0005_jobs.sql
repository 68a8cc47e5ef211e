-- The runs of one sweep, from the first that had a job budget to the one that completes it.
create table _store.jobs (
    job_id integer primary key,  -- its first run
    -- These three tell its sweep from others, and follow the latest run.
    file varchar,
    work json not null,
    question_ids varchar[] not null,
    budget_usd double not null,  -- the latest that was given
    is_open boolean not null
);

create table _store.job_runs (
    run_id integer primary key,
    job_id integer not null,
    -- What its live calls may have cost. It is raised before they are sent, so a kill hides none.
    live_usd double not null
);

-- The file that was uploaded for a batch, until it is deleted.
alter table _store.batches add column upload_id varchar;
-- What a closed batch may have cost, which is more than its replies show where a bill is unknown.
alter table _store.batches add column counted_usd double;
