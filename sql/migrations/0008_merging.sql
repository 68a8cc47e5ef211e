-- True for a merged reply to a call that we had a reply to. It is a bill, but no run reads it.
alter table _store.replies add column is_spare boolean;

-- When a version came here from another database. It keeps the created_at that it had there.
alter table _store.definitions add column merged_at timestamp;
-- The created_at of each version of another database that became one with this, by which a later
-- merge knows it under any name.
alter table _store.definitions add column merged_with timestamp[];
