-- name: places
-- Where each grade and verdict lies, and its text. They come in the order of the texts, so that
-- each part of a table is unpacked once.
with hidden as (select list(id) as ids from _store.definitions where is_hidden)
select results.rowid as result, min(replies.rowid) as reply, min(sources.rowid) as source
from _store.results as results
left join _store.replies as replies using (call_id, attempt)
left join _store.sources as sources
    using (question_key, turn, judge_id, model_id, opponent_id, sample)
where judge_id <> 0
    and not list_has_any(coalesce((from hidden), []), [judge_id, model_id, opponent_id])
group by results.rowid
order by min(replies.rowid), min(sources.rowid), result;

-- name: judgments
-- Those at some of these places. A judge's prompts for one question are built together.
with places as (
    select
        unnest($results::bigint[]) as result, unnest($replies::bigint[]) as reply_place,
        unnest($sources::bigint[]) as source_place
)
select
    results.* exclude (text, earlier_steps), file, line, prompt, reply as imported_reply,
    if(reply_place is null, null, struct_pack(
        extras, replies.details, content, ending, reasoning, finish_reason, served_model,
        input_tokens, output_tokens, cached_tokens, cache_write_tokens
    )) as reply
from places
join _store.results as results on results.rowid = result
left join (
    select rowid as reply_place, * from _store.replies
    where rowid between list_min($replies::bigint[]) and list_max($replies::bigint[])
) as replies using (reply_place)
left join (
    select rowid as source_place, file, line, prompt, reply from _store.sources
    where rowid between list_min($sources::bigint[]) and list_max($sources::bigint[])
) using (source_place)
order by judge_id, question_key, turn;
