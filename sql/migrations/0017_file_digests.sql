-- The SHA-256 of the file that an imported result came from. NULL if it was imported before this.
alter table _store.sources add column sha256 varchar;
