-- A row's other columns, which follow the latest run, and the day of a recorded conversation.
alter table _store.bench_questions add column meta json;
alter table _store.bench_questions add column day date;

-- What came with an answer, as {"context": [...], "messages": [...]}, or a grade's criteria.
alter table _store.replies add column details varchar using compression zstd;
alter table _store.results add column details varchar using compression zstd;
-- A digest of the columns that the result's model or judge reads. NULL if it reads none.
alter table _store.results add column columns_digest bigint;
