-- Grain: one row per (bench_id, judge_id, voter_group, style_control) that can be rated.
-- evidence  the verdicts or votes, and for style control the answers too. Whatever takes any away
--           marks the ratings as stale, so otherwise they are stale exactly when this has grown.
--           A measurement that became an earlier one counts too, since its matches then leave.
create or replace view _store.evidence as
with counted as (
    select bench_id, judge_id, voter_group, count(*) as n
    from (
        select question_key, judge_id, '' as voter_group
        from _store.shown_results
        where status = 'ok' and (judge_id = 0 or opponent_id <> 0)
        union all
        select question_key, 0, _voter_group(voter) from _store.shown_votes
    )
    join _store.bench_questions using (question_key)
    join _store.labels on id = bench_id
    group by bench_id, judge_id, voter_group
),
answered as (select bench_id, n as answers from counted where judge_id = 0 and voter_group = '')
select
    bench_id, judge_id, voter_group, style_control,
    n + if(style_control, coalesce(answers, 0), 0) + earlier as evidence
from counted
left join answered using (bench_id)
cross join (select count(*) as earlier from _store.definitions where measurement_number > 1)
cross join (values (false), (true)) as kinds(style_control)
where judge_id <> 0 or voter_group <> '';
