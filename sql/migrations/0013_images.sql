-- Each image's file, once, by its SHA-256. It is cut into small pieces, since DuckDB holds and
-- rewrites a whole row group at a time, which would otherwise be thousands of files.
create table _store.images (
    digest varchar not null,
    number integer not null,
    piece blob not null using compression uncompressed
);
-- The images of a question, in the order in which they are shown. NULL if it has none.
alter table _store.questions add column images
    struct(turn integer, digest varchar, media_type varchar, width integer, height integer)[];
