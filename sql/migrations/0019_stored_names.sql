-- views/_store/names.sql makes a table of this name.
drop view if exists _store.names;
