-- A conversation from a log: each of its messages as JSON, and what finds it when it comes again.
-- Both are NULL for any other question.
alter table _store.questions add column recorded varchar[];
alter table _store.questions add column thread varchar;
