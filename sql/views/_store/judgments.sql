-- Grain: that of bench_results, for grades and verdicts.
-- model_a, model_b  in a verdict, the two models in the order of their names
-- sample_a, sample_b  the samples of theirs that it showed
-- reply             the judge's whole reply, whether it was called or imported
-- reason            the reason within a reply in JSON, or else the reply, or a check's reason
create or replace view _store.judgments as
-- A filter on model_a or model_b passes through a union, though not through a case.
with judged as (
    select *, model as model_a, opponent as model_b, model_sample as sample_a,
        opponent_sample as sample_b
    from _store.bench_results
    where judge_id <> 0 and (opponent_id = 0 or model_sorts_first)
    union all
    select *, opponent, model, opponent_sample, model_sample
    from _store.bench_results
    where judge_id <> 0 and opponent_id <> 0 and not model_sorts_first
)
select
    judged.*, coalesce(content, sources.reply) as reply,
    coalesce(if(status = 'ok', message, null), content, sources.reply, message) as reason
from judged
left join _store.sources as sources
    using (question_key, turn, judge_id, model_id, opponent_id, sample)
-- Call ids are random, so all are searched. The long texts are then read only near the rows found.
left join (select call_id, attempt, rowid as place from _store.replies) using (call_id, attempt)
left join (select rowid as place, content from _store.replies) using (place);
