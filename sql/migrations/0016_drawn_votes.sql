-- How a vote's pair of answers was chosen: random, disputed or unknown. A random one names the
-- population that it was drawn from.
alter table _store.votes add column drawn varchar default 'unknown';
alter table _store.votes add column population_key varchar;

-- The ballots that a voter saw and passed over. They have the columns of a vote.
create table _store.skips (
    vote_key varchar primary key,
    question_key bigint not null,
    turn integer not null,
    voter varchar not null,
    model_id integer not null,
    opponent_id integer not null,
    choice varchar not null,  -- skip
    written varchar not null,
    drawn varchar not null,
    population_key varchar
);

-- Every pair of answers that a random draw could have given. A population never changes.
create table _store.populations (
    population_key varchar not null,
    turn integer not null,
    model_id integer not null,
    opponent_id integer not null,
    question_keys bigint[] not null
);

-- What each row of a ballot sheet shows. model_id gave answer A.
create table _store.ballots (
    ballot_key varchar primary key,
    question_key bigint not null,
    turn integer not null,
    model_id integer not null,
    opponent_id integer not null,
    population_key varchar not null,
    answers_digest varchar not null
);
