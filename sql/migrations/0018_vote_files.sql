-- The file that an imported vote came from. NULL if it was cast in `serve`, or imported before this.
alter table _store.votes add column file varchar;
alter table _store.votes add column line integer;
alter table _store.votes add column sha256 varchar;
alter table _store.skips add column file varchar;
alter table _store.skips add column line integer;
alter table _store.skips add column sha256 varchar;
