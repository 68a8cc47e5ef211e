-- The name that its calls are hashed under, which stays when it is renamed. NULL means `name`.
alter table _store.definitions add column hashed_name varchar;
alter table _store.definitions add column is_hidden boolean default false;

-- The path of the run's sweep file, and the user's own keys and values.
alter table _store.runs add column sweep varchar;
alter table _store.runs add column labels json;
