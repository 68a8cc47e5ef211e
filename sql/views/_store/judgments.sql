-- Grain: that of bench_results, for grades and verdicts.
-- reply  the judge's whole reply, whether it was called or imported
create or replace view _store.judgments as
select bench_results.*, coalesce(content, sources.reply) as reply
from _store.bench_results as bench_results
left join _store.replies using (call_id, attempt)
left join _store.sources as sources using (question_key, turn, judge_id, model_id, opponent_id)
where judge_id <> 0;
