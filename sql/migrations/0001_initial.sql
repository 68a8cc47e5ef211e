-- The tables are private, in the schema _store. The views in main are what programs rely on.
-- Times are UTC. An id of 0 means nobody, because a key column cannot be NULL.

create table _store.definitions (
    id integer primary key,
    kind varchar not null,  -- model, judge or bench
    name varchar not null,
    version integer not null,
    created_at timestamp not null,
    definition json not null,
    -- The rest is not part of the definition, and follows the latest run.
    is_current boolean not null,
    meta json,
    url_digest varchar  -- a digest, because a URL can hold a key
);

-- The key is a hash of the question, so the versions of a bench share what did not change.
create table _store.questions (
    question_key bigint primary key,
    question_id varchar not null,
    category varchar not null,
    turns varchar[] not null,
    reference varchar[] not null,
    system varchar,
    context varchar[] not null,
    history varchar[] not null,
    first_turn integer not null,
    required_temperature double
);

create table _store.bench_questions (
    bench_id integer not null,
    question_key bigint not null,
    position integer not null,
    tags varchar[] not null
);

create table _store.runs (
    run_id integer primary key,
    bench_id integer not null,
    question_keys bigint[] not null,
    started_at timestamp not null,
    finished_at timestamp,
    status varchar not null,
    mtjudge_version varchar not null,
    command varchar  -- what repeats the run, where it had a sweep file
);

-- What a run wanted for each turn of its questions.
create table _store.run_lineups (
    run_id integer not null,
    judge_id integer not null,
    model_id integer not null,
    opponent_id integer not null,
    categories varchar[]  -- NULL for all; empty where run_picks says what was wanted
);

-- What a run wanted, where it chose single results.
create table _store.run_picks (
    run_id integer not null,
    question_key bigint not null,
    turn integer not null,
    judge_id integer not null,
    model_id integer not null,
    opponent_id integer not null
);

-- The models and judges that a run stopped calling, and why.
create table _store.run_stops (
    run_id integer not null,
    caller_id integer not null,
    cause varchar not null,
    message varchar not null,
    primary key (run_id, caller_id)
);

-- Every billed reply, whole, usable or not.
create table _store.replies (
    call_id varchar not null,
    attempt integer not null,
    run_id integer not null,
    caller_id integer not null,
    received_at timestamp not null,
    content varchar not null using compression zstd,
    reasoning varchar using compression zstd,
    ending varchar not null,  -- complete, cut_off, refused, blocked or failed
    finish_reason varchar,
    served_model varchar,
    adaptations json,
    input_tokens bigint,
    output_tokens bigint,
    cached_tokens bigint not null,
    cache_write_tokens bigint not null,
    reasoning_tokens bigint not null,
    cost_usd double,
    price_source varchar,
    batched boolean not null,
    cache_saving_usd double,
    rough_tokens integer not null,  -- our own guess at input_tokens, which a plan corrects by them
    seconds float,
    primary key (call_id, attempt)
);

-- A batch is written here before it is created, so that none can exist unknown.
create table _store.batches (
    batch_key varchar primary key,  -- ours
    run_id integer not null,
    caller_id integer not null,
    submitted_at timestamp not null,
    provider_id varchar,  -- NULL until the provider has answered
    size_bytes bigint not null,
    worst_usd double not null,
    calls json  -- by id, each one's rough tokens and adaptations; NULL once it is closed
);

-- What each provider/model's headers last allowed in a minute.
create table _store.limits (model varchar primary key, per_minute json not null);

-- An answer has no judge, and a grade no opponent. In a verdict, model_id was shown first.
create table _store.results (
    question_key bigint not null,
    turn integer not null,
    judge_id integer not null,
    model_id integer not null,
    opponent_id integer not null,
    status varchar not null,
    cause varchar,
    message varchar,
    text varchar using compression zstd,  -- an answer, without its reasoning
    score double,
    choice varchar,  -- first, second or tie
    weight integer,
    truncated boolean not null,
    call_id varchar,
    attempt integer,
    primary key (question_key, turn, judge_id, model_id, opponent_id),
    check ((status = 'ok') = (text is not null or score is not null or choice is not null))
);

-- What a file held for each imported result.
create table _store.sources (
    question_key bigint not null,
    turn integer not null,
    judge_id integer not null,
    model_id integer not null,
    opponent_id integer not null,
    file varchar not null,
    line integer not null,
    prompt_name varchar,
    prompt varchar using compression zstd,
    reply varchar using compression zstd,
    primary key (question_key, turn, judge_id, model_id, opponent_id)
);

-- As in results, model_id was shown first.
create table _store.votes (
    vote_key varchar primary key,
    question_key bigint not null,
    turn integer not null,
    voter varchar not null,
    model_id integer not null,
    opponent_id integer not null,
    choice varchar not null,  -- first, second or tie
    written varchar not null  -- as the file spelled it
);

-- Bradley-Terry fits, which can always be made again. A fit is of a judge or of a group of voters.
create table _store.ratings (
    bench_id integer not null,
    judge_id integer not null,
    voter_group varchar not null,  -- empty for a judge
    style_control boolean not null,
    evidence bigint not null,  -- as _store.evidence counted it at the time
    model_id integer not null,
    group_number integer not null,
    rating double not null,
    rating_low double not null,
    rating_high double not null,
    rank integer not null,
    rank_best integer not null,
    rank_worst integer not null,
    note varchar,
    wins integer not null,
    losses integer not null,
    ties integer not null,
    opponents integer not null,
    questions integer not null,
    resamples float[] not null  -- empty where they understate the doubt
);
