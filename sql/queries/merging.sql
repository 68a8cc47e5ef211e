-- Another database is merged through temporary tables named their_*, which hold its rows under our
-- ids. store/merging.py fills them, and runs these statements in the order that they have here.

-- name: definitions_created
select id, list_append(merged_with, created_at) from _store.definitions;

-- name: runs_started
select run_id, started_at from _store.runs order by run_id;

-- name: bills
-- The replies, without their long texts.
select
    rowid as place, call_id, attempt, caller_id, received_at, served_model, cost_usd, is_spare,
    if(batched, md5(content), null) as batched_content, if(batched, md5(body), null) as batched_body
from _store.replies
order by place;

-- name: replies
select rowid as place, * from _store.replies;

-- name: reworded_benches
-- The keys of a bench that is known only from results ignore the text, so two such benches can
-- have one definition and still ask other things. As in an import, most questions decide.
select name
from (
    select question_key, unnest(ours.turns) as our_text, unnest(theirs.turns) as their_text
    from _store.questions as ours
    join their_questions as theirs using (question_key)
)
join their_bench_questions using (question_key)
join _store.definitions on id = bench_id
where our_text <> '' and their_text <> ''
group by name
having avg((trim(our_text) <> trim(their_text))::int) > 0.5
-- The keys of a bench of logs ignore the text too. There, one of the two must go on from the other.
union
select name
from _store.questions as ours
join their_questions as theirs using (question_key)
join their_bench_questions using (question_key)
join _store.definitions on id = bench_id
where ours.recorded[:len(theirs.recorded)] <> theirs.recorded[:len(ours.recorded)];

-- name: add_definitions
-- `added` has what is decided anew for each version that we lack. A bench's definition changes
-- with its name, since it is a digest of keys.
insert into _store.definitions by name
select theirs.* replace (
    added.name as name, added.version as version, added.is_current as is_current,
    added.hashed_name as hashed_name, $now as merged_at,
    if(kind = 'bench' and added.name <> theirs.name, added.definition, theirs.definition) as definition
)
from their_definitions as theirs
join added using (id);

-- name: number_measurements
-- A version that gained measurements has them in the order of time. The latest takes over what ours
-- said of the version.
update _store.definitions as ours
set
    measurement_number = place, is_current = own.is_current and is_latest,
    is_hidden = own.is_hidden, meta = own.meta
from (
    select
        id, row_number() over by_time as place, lead(id) over by_time is null as is_latest,
        bool_or(is_current) over (partition by kind, name, version) as is_current,
        first(is_hidden) over ours_first as is_hidden, first(meta) over ours_first as meta
    from (select *, id in (select id from added) as is_added from _store.definitions)
    where kind = 'model' and (name, version) in (select (name, version) from added)
    window
        by_time as (
            partition by kind, name, version order by created_at, is_added, measurement_number
        ),
        ours_first as (partition by kind, name, version order by is_added, measurement_number desc)
) as own
where ours.id = own.id;

-- name: add_acceptances
insert into _store.acceptances by name
from their_acceptances anti join _store.acceptances using (model_id, bench_id, accepted_at)
order by accepted_at;

-- name: note_equal_definitions
update _store.definitions as ours
set merged_with = list_sort(list_distinct(
    list_concat(ours.merged_with, theirs.merged_with, [theirs.created_at])
))
from their_definitions as theirs
where ours.id = theirs.id and not list_has_all(
    list_append(ours.merged_with, ours.created_at), list_append(theirs.merged_with, theirs.created_at)
);

-- name: add_questions
-- The longer of two logged conversations stays. A grade for the whole of the shorter one does not.
create or replace temp table grown as
select
    question_key, len(theirs.recorded) > len(ours.recorded) as is_theirs,
    question_key in (
        select question_key from their_bench_questions join their_definitions on id = bench_id
        where (definition ->> 'source') = 'whole-conversations'
    ) as is_whole
from _store.questions as ours
join their_questions as theirs using (question_key)
where len(theirs.recorded) <> len(ours.recorded);

delete from _store.results
where judge_id <> 0 and question_key in (select question_key from grown where is_whole and is_theirs);

delete from _store.questions where question_key in (select question_key from grown where is_theirs);

update _store.bench_questions as ours set day = theirs.day
from their_bench_questions as theirs
where (ours.bench_id, ours.question_key) = (theirs.bench_id, theirs.question_key)
    and theirs.day < ours.day;

update _store.questions as ours
set
    turns = [
        coalesce(nullif(texts[1], ''), texts[2], '') for texts in list_zip(ours.turns, theirs.turns)
    ],
    category = if(ours.category = 'general', theirs.category, ours.category)
from their_questions as theirs
where ours.question_key = theirs.question_key and ours.recorded is null
    and (ours.turns, ours.category) <> (theirs.turns, theirs.category);

insert into _store.questions by name
from their_questions anti join _store.questions using (question_key);

insert into _store.bench_questions by name
select theirs.* replace (position + coalesce(held, 0) as position)
from their_bench_questions as theirs
anti join _store.bench_questions using (bench_id, question_key)
left join (select bench_id, max(position) + 1 as held from _store.bench_questions group by all)
    using (bench_id);

-- name: add_runs
-- A snapshot can hold the start of a run, and the original the rest.
create or replace temp table growing_runs as
select run_id from their_runs
anti join (from _store.runs where finished_at is not null) using (run_id);

update _store.runs as ours set status = theirs.status, finished_at = theirs.finished_at
from their_runs as theirs
where ours.run_id = theirs.run_id and ours.finished_at is null and theirs.finished_at is not null;

insert into _store.run_lineups by name
from their_run_lineups anti join _store.runs using (run_id);

insert into _store.run_picks by name
from their_run_picks semi join growing_runs using (run_id)
except
from _store.run_picks semi join growing_runs using (run_id);

insert into _store.run_stops by name
from their_run_stops
semi join growing_runs using (run_id)
anti join _store.run_stops using (run_id, caller_id);

insert into _store.unanswered by name
from their_unanswered anti join _store.unanswered using (call_id, ended_at);

-- Their command would repeat the run in their database.
insert into _store.runs by name
select * replace (if(status = 'running', 'interrupted', status) as status, null as command)
from their_runs anti join _store.runs using (run_id)
order by run_id;

-- name: find_differing_answers
-- Each turn of a conversation where the answer that we end up holding is not theirs, and the last
-- turn that shows that answer.
create or replace temp table differing as
with reaches as (
    select question_key, len(history) > 0 as has_fixed_history from _store.questions
),
our_answers as not materialized (
    select question_key, turn, model_id, sample, (text, details) as text from _store.results
    where judge_id = 0 and status = 'ok' and model_id in (select id from their_definitions)
),
their_answers as not materialized (
    select question_key, turn, model_id, sample, (text, details) as text from their_results
    where judge_id = 0 and status = 'ok'
),
offered as (
    select * exclude (text)
    from their_answers anti join our_answers using (question_key, turn, model_id, sample)
),
-- An import can store judgments and votes without their answers. Theirs must not slip in beneath.
only_ours as (
    select question_key, turn, model_id, opponent_id, model_sample, opponent_sample
    from _store.results as ours
    anti join their_results
        using (question_key, turn, judge_id, model_id, opponent_id, sample, status)
    where status = 'ok' and (
        model_id in (select model_id from offered) or opponent_id in (select model_id from offered)
    )
    union all
    select question_key, turn, model_id, opponent_id, 1, 1
    from _store.votes anti join their_votes using (vote_key)
),
shown as (
    select
        question_key, turn as up_to, unnest([model_id, opponent_id]) as model_id,
        unnest([model_sample, opponent_sample]) as sample
    from only_ours
),
turns as (
    select question_key, turn, model_id, sample
    from our_answers anti join their_answers using (question_key, turn, model_id, sample, text)
    union
    select question_key, turn, model_id, sample
    from offered
    join shown using (question_key, model_id, sample)
    join reaches using (question_key)
    where up_to = turn or (up_to > turn and not has_fixed_history)
)
select question_key, model_id, sample, turn, if(has_fixed_history, turn, 2147483647) as last_turn
from turns join reaches using (question_key);

-- name: sort_results
-- What becomes of each of their results and votes.
create or replace temp table sorted_results as
with sides as (
    select
        rowid as place, question_key, turn, unnest([model_id, opponent_id]) as model_id,
        unnest([model_sample, opponent_sample]) as sample
    from their_results
),
on_other_answers as (
    select place
    from sides join differing using (question_key, model_id, sample)
    where sides.turn between differing.turn and last_turn
    union
    select their_results.rowid from their_results join grown using (question_key)
    where judge_id <> 0 and is_whole and not is_theirs
),
on_other_samples as (
    select distinct theirs.rowid as place
    from their_results as theirs
    join _store.results as reverse using (question_key, turn, judge_id, sample)
    where theirs.opponent_id <> 0
        and reverse.model_id = theirs.opponent_id and reverse.opponent_id = theirs.model_id
        and (reverse.model_sample, reverse.opponent_sample)
            <> (theirs.opponent_sample, theirs.model_sample)
)
select
    theirs.rowid as place,
    case
        when (ours.status, ours.text, ours.score, ours.choice)
            is not distinct from (theirs.status, theirs.text, theirs.score, theirs.choice)
            and theirs.rowid not in (from on_other_answers) then 'same'
        when ours.status = 'ok' or (ours.status is not null and theirs.status <> 'ok')
            then 'ours_stayed'
        when theirs.rowid in (from on_other_answers) then 'on_other_answers'
        when theirs.rowid in (from on_other_samples) then 'on_other_samples'
        else 'taken'
    end as outcome
from their_results as theirs
left join _store.results as ours using (question_key, turn, judge_id, model_id, opponent_id, sample);

create or replace temp view taken_results as
select their_results.*
from their_results join sorted_results on place = their_results.rowid
where outcome = 'taken';

-- As in an import, a vote is known by what it says, and one that a file repeats counts again.
create or replace temp table sorted_votes as
with numbered as (
    select *, row_number() over (
        partition by question_key, turn, voter, model_id, opponent_id, choice
        order by vote_key in (select vote_key from _store.votes) desc, vote_key
    ) as repeat
    from their_votes
    where vote_key not in (select vote_key from _store.skips where written = 'withdrawn')
),
held as (
    select question_key, turn, voter, model_id, opponent_id, choice, count(*) as repeats
    from _store.votes group by all
)
select
    numbered.* exclude (repeat),
    case
        when repeat <= repeats then 'same'
        when exists (
            from differing
            where differing.question_key = numbered.question_key and sample = 1
                and differing.model_id in (numbered.model_id, numbered.opponent_id)
                and numbered.turn between differing.turn and last_turn
        ) then 'on_other_answers'
        else 'taken'
    end as outcome
from numbered left join held using (question_key, turn, voter, model_id, opponent_id, choice);

-- name: sort_bills
-- Which of their bills are new, and the attempt that each is here. A bill is known by the instant
-- that it came in, which no copy, merge or new price changes.
create or replace temp table sorted_bills as
with ours as (
    select call_id, attempt, received_at
    from _store.replies semi join their_bills using (call_id)
),
shared_batches as (
    select theirs.caller_id, min(submitted_at) as since
    from their_batches as theirs semi join _store.batches using (batch_key)
    group by all
),
held as (
    select place, min(attempt) as held_as
    from (
        select place, ours.attempt from their_bills join ours using (call_id, received_at)
        union all
        -- A batch that was open in two files is fetched by each at its own time, but billed once.
        select place, fetched.attempt
        from their_bills as theirs
        join shared_batches using (caller_id)
        join _store.replies as fetched using (call_id)
        where fetched.batched and since < least(theirs.received_at, fetched.received_at)
            and batched_content = md5(fetched.content)
            and coalesce(batched_body = md5(fetched.body), true)
    )
    group by place
),
attempts as (select call_id, max(attempt) as attempts from ours group by call_id),
-- A later run must read the reply that our result came from, unless theirs takes that one's place.
settled as (
    select call_id
    from _store.results semi join ours using (call_id)
    where attempt is not null and (
        status = 'ok'
        or call_id not in (select call_id from taken_results where status = 'ok' and attempt > 0)
    )
    union all
    select call_id
    from (select unnest(earlier_steps) as call_id from _store.results where status = 'ok')
    semi join ours using (call_id)
)
select
    place, call_id, attempt as their_attempt, cost_usd, held_as is null as is_new,
    coalesce(
        held_as,
        coalesce(attempts, 0) + row_number() over (partition by call_id, held_as order by attempt)
    ) as attempt,
    if(call_id in (from settled), true, is_spare) as is_spare
from their_bills left join held using (place) left join attempts using (call_id)
order by place;

-- name: served_otherwise
-- The versions for which the provider served them a model that it never served us.
with ours as (
    select distinct caller_id, served_model from _store.replies
    where served_model <> '' and caller_id in (select id from their_definitions)
)
select caller_id, min(served_model)
from their_bills
semi join ours using (caller_id)
anti join ours using (caller_id, served_model)
where served_model <> ''
group by caller_id
order by caller_id;

-- name: add_replies
-- `batch` has their replies from the place $first to $last.
insert into _store.replies by name
select batch.* exclude (place) replace (bill.attempt as attempt, bill.is_spare as is_spare)
from batch
join (from sorted_bills where is_new and place between $first and $last) as bill using (place)
order by place;

-- name: add_tool_results
-- `batch` has some of theirs. Where both ran a tool, ours stays, since our later steps rest on it.
insert into _store.tool_results by name
from batch anti join _store.tool_results using (call_id, position, tool_function, tool_call);

-- name: add_results
create or replace temp view taken_keys as
select question_key, turn, judge_id, model_id, opponent_id, sample from taken_results;

delete from _store.results where rowid in (
    select rowid from _store.results natural semi join taken_keys where status <> 'ok'
);
delete from _store.sources where rowid in (
    select rowid from _store.sources natural semi join taken_keys
);

insert into _store.results by name
select taken.* replace (bill.attempt as attempt)
from taken_results as taken
left join sorted_bills as bill on bill.call_id = taken.call_id and their_attempt = taken.attempt
order by model_id, judge_id;

insert into _store.sources by name
from their_sources natural semi join taken_keys;

-- An imported vote's key is a digest of names, which may mean other models here.
insert into _store.votes by name
select * exclude (outcome) replace (
    if(vote_key in (select vote_key from _store.votes), md5(uuid()::varchar), vote_key) as vote_key
)
from sorted_votes
where outcome = 'taken';

-- They may know how a vote that we both hold was drawn.
update _store.votes as ours set drawn = theirs.drawn, population_key = theirs.population_key
from sorted_votes as theirs
where outcome = 'same' and ours.drawn = 'unknown' and theirs.drawn <> 'unknown'
    and (ours.question_key, ours.turn, ours.voter, ours.model_id, ours.opponent_id, ours.choice)
        = (theirs.question_key, theirs.turn, theirs.voter, theirs.model_id, theirs.opponent_id, theirs.choice);

insert into _store.skips by name from their_skips anti join _store.skips using (vote_key);

insert into _store.ballots by name from their_ballots anti join _store.ballots using (ballot_key);

insert into _store.populations by name
from their_populations anti join _store.populations using (population_key);

-- name: add_batches
-- One that they have fetched is closed here too, since its replies have just come in.
update _store.batches as ours
set calls = null, provider_id = theirs.provider_id, counted_usd = theirs.counted_usd
from their_batches as theirs
where ours.batch_key = theirs.batch_key and theirs.calls is null and ours.batch_key in (
    select batch_key
    from (select batch_key, submitted_at, unnest(json_keys(calls)) as call_id from _store.batches)
    join their_bills using (call_id)
    where batched_content is not null and received_at > submitted_at
);

-- The uploads of closed batches are theirs to delete.
insert into _store.batches by name
select * replace (if(calls is null, null, upload_id) as upload_id)
from their_batches anti join _store.batches using (batch_key);

-- name: summary
with outcomes as (select outcome from sorted_results union all select outcome from sorted_votes)
from (
    select
        count(*) filter (outcome = 'taken') as results,
        count(*) filter (outcome = 'same') as same,
        count(*) filter (outcome = 'ours_stayed') as ours_stayed,
        count(*) filter (outcome = 'on_other_answers') as on_other_answers,
        count(*) filter (outcome = 'on_other_samples') as on_other_samples
    from outcomes
), (
    select count(*) as calls, fsum(cost_usd) as cost_usd, count(*) - count(cost_usd) as unpriced_calls
    from sorted_bills where is_new
), (
    select count(*) as open_batches
    from _store.batches semi join their_batches using (batch_key) where calls is not null
);

-- name: join_as_written
-- DuckDB has no statistics of rows that are not committed. With many of them in a small database,
-- the order that it chooses for the joins behind the ratings takes all the memory.
set disabled_optimizers = 'join_order';
