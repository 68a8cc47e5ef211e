-- A model may answer each question several times. DuckDB cannot widen a key, so two tables are made
-- anew. An answer has no judge, and a grade no opponent. In a verdict, model_id was shown first.
create table _store.sampled_results (
    question_key bigint not null,
    turn integer not null,
    judge_id integer not null,
    model_id integer not null,
    opponent_id integer not null,
    sample integer not null default 1,
    status varchar not null,
    cause varchar,
    message varchar,
    text varchar using compression zstd,
    score double,
    choice varchar,
    weight integer,
    truncated boolean not null,
    call_id varchar,
    attempt integer,
    -- The samples that were shown. They equal `sample`, but where a model with fewer reuses one in a
    -- match. With no opponent, the second is 1.
    model_sample integer not null default 1,
    opponent_sample integer not null default 1,
    primary key (question_key, turn, judge_id, model_id, opponent_id, sample),
    check ((status = 'ok') = (text is not null or score is not null or choice is not null))
);
insert into _store.sampled_results by name from _store.results;
drop table _store.results;
alter table _store.sampled_results rename to results;

create table _store.sampled_sources (
    question_key bigint not null,
    turn integer not null,
    judge_id integer not null,
    model_id integer not null,
    opponent_id integer not null,
    sample integer not null default 1,
    file varchar not null,
    line integer not null,
    prompt_name varchar,
    prompt varchar using compression zstd,
    reply varchar using compression zstd,
    primary key (question_key, turn, judge_id, model_id, opponent_id, sample)
);
insert into _store.sampled_sources by name from _store.sources;
drop table _store.sources;
alter table _store.sampled_sources rename to sources;

alter table _store.run_lineups add column sample integer default 1;
alter table _store.run_picks add column sample integer default 1;
