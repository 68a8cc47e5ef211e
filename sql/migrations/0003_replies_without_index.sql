-- Call ids are random, so even a small run read and rewrote most of an index over them. Replies are
-- only ever appended, by the one process that holds the file, so the table does without its key.
create table _store.appended_replies (
    call_id varchar not null,
    attempt integer not null,
    run_id integer not null,
    caller_id integer not null,
    received_at timestamp not null,
    content varchar not null using compression zstd,
    reasoning varchar using compression zstd,
    ending varchar not null,
    finish_reason varchar,
    served_model varchar,
    adaptations json,
    input_tokens bigint,
    output_tokens bigint,
    cached_tokens bigint not null,
    cache_write_tokens bigint not null,
    reasoning_tokens bigint not null,
    cost_usd double,
    price_source varchar,
    batched boolean not null,
    cache_saving_usd double,
    rough_tokens integer not null,
    seconds float,
    body varchar using compression zstd
);
insert into _store.appended_replies by name from _store.replies;
drop table _store.replies;
alter table _store.appended_replies rename to replies;
