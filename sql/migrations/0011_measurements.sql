-- A model's version may be measured again. Each measurement is a row of its own, with the version's
-- name, number and definition, so that its results are kept apart as those of a version are.
-- `measurement` enters the ids of its calls: a day, or the user's label. It is NULL for a plain run.
alter table _store.definitions add column measurement varchar;
alter table _store.definitions add column measurement_number integer default 1;

-- What a gate holds a model against: the latest row for its name and the bench's name.
create table _store.acceptances (
    model_id integer not null,
    bench_id integer not null,
    accepted_at timestamp not null,
    accepted_by varchar not null,
    note varchar
);
