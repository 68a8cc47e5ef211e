-- The tools that a question offers, as a JSON list in OpenAI's form. NULL if it has none.
alter table _store.questions add column tools varchar;
-- A reply's tool calls, its turn as the protocol wrote it, and its tokens' log-probabilities.
alter table _store.replies add column extras varchar using compression zstd;

-- The ids of the calls before an answer's last, where the model ran tools. NULL if there were none.
alter table _store.results add column earlier_steps varchar[];

-- What each tool call gave. The first four columns are the key. As with replies, rows are only ever
-- appended, and there is no index.
create table _store.tool_results (
    call_id varchar not null,  -- the step that called the tool
    position integer not null,  -- among that step's tool calls, from 1
    tool_function varchar not null,  -- the name of `run_tools`, and the digest of its file
    -- A digest of the name and the arguments, since another reply to the step may call other tools.
    tool_call varchar not null,
    run_id integer not null,
    result varchar not null using compression zstd
);
