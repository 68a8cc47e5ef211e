-- The provider's whole body, as JSON, less the text that content and reasoning hold.
alter table _store.replies add column body varchar using compression zstd;

-- Attempts that got no reply, and may have been billed all the same.
create table _store.unanswered (
    call_id varchar not null,
    run_id integer not null,
    caller_id integer not null,
    ended_at timestamp not null,
    cause varchar not null
);
