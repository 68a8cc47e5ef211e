-- The tools that a question offers, as a JSON list in OpenAI's form. NULL if it has none.
alter table _store.questions add column tools varchar;
-- A reply's tool calls, its turn as the protocol wrote it, and its tokens' log-probabilities.
alter table _store.replies add column extras varchar using compression zstd;
