-- Grain: one row per (bench, model, question_id, turn, sample).
-- sample     from 1; each is a conversation of its own
-- text       what the judge and the next turn see; `content` in calls has any reasoning too
-- truncated  cut off, or not known to be whole; it is judged as it stands
-- refused    the provider marked it as the model's own refusal; it is judged too
-- context    the documents that its own system retrieved
-- messages   its tool calls and their results, in OpenAI's form
-- step_call_ids  every call behind it, in order; there are several where tools were run
create or replace view answers as
select
    bench, model, question_id, turn, status, text, finish_reason, call_id,
    attempt, category, truncated, coalesce(ending = 'refused', false) as refused, cause, message,
    sample, (bench_results.details::json -> 'context')::varchar[] as context,
    bench_results.details::json -> 'messages' as messages,
    if(call_id is null, [], list_append(earlier_steps, call_id)) as step_call_ids
from _store.bench_results
left join _store.replies using (call_id, attempt)
where judge_id = 0;
