-- Each image's file, once, by its SHA-256. Uncompressed, so that reading one reads no other.
create table _store.images (
    digest varchar primary key,
    file blob not null using compression uncompressed
);
-- The images of a question, in the order in which they are shown. NULL if it has none.
alter table _store.questions add column images
    struct(turn integer, digest varchar, media_type varchar, width integer, height integer)[];
