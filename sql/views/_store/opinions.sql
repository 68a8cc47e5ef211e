-- Grain: one row per (bench_id, rater, question_key, turn, model_id, opponent_id, model_sample,
-- opponent_sample): how often the rater preferred model, which sorts first, called a tie, or
-- preferred opponent.
-- rater  a judge's matches, a judge's grades as 'NAME (grades)', or a group of voters
-- Of two grades the higher wins, and within 0.1 they tie; on a short scale, within a 90th of it.
create or replace view _store.opinions as
with graded as (
    select
        bench_id, question_key, turn, judge_id, model_id, sample, score, model.sort_key,
        least(0.1, (
            coalesce((judge.definition ->> '$.scale[1]')::double, scale_max)
            - coalesce((judge.definition ->> '$.scale[0]')::double, scale_min)
        ) / 90) + 1e-6 as margin
    from _store.latest_results
    join _store.bench_questions using (question_key)
    join _store.methods using (bench_id)
    join _store.labels as model on model.id = model_id
    join _store.definitions as judge on judge.id = judge_id
    where score is not null
),
said as (
    select
        bench_id, question_key, turn, judge_id, voter_group, '' as suffix,
        model_id, opponent_id, model_sample, opponent_sample, points
    from _store.contests
    where not is_history
    union all
    select
        bench_id, question_key, turn, judge_id, '', ' (grades)', one.model_id, other.model_id,
        sample, sample,
        case when abs(one.score - other.score) < one.margin then 0.5
            else (one.score > other.score)::int end
    from graded as one
    join graded as other using (bench_id, question_key, turn, judge_id, sample)
    where one.sort_key < other.sort_key
)
select
    bench_id, judge_id, question_key, turn, model_id, opponent_id, model_sample, opponent_sample,
    case
        when judge_id <> 0 then label || suffix
        when voter_group in (select label from _store.labels where kind = 'judge')
            then voter_group || ' (votes)'
        else voter_group
    end as rater,
    count(*) filter (where points = 1) as wins,
    count(*) filter (where points = 0.5) as ties,
    count(*) filter (where points = 0) as losses
from said
left join _store.labels on id = judge_id
group by all;
