-- Grain: one row per (bench_id, rater, question_key, turn, model_id, opponent_id, model_sample,
-- opponent_sample): how often the rater preferred model, which sorts first, called a tie, or
-- preferred opponent.
-- rater  a judge's matches, a judge's grades as 'NAME (grades)', or a group of voters
-- Of two grades the higher wins, and within 0.1 they tie; on a short scale, within a 90th of it.
create or replace view _store.opinions as
with graded as (
    select
        bench_id, question_key, turn, judge_id, model_id, sample, score, model.place,
        named.label || ' (grades)' as rater,
        least(0.1, (
            coalesce((judge.definition ->> '$.scale[1]')::double, scale_max)
            - coalesce((judge.definition ->> '$.scale[0]')::double, scale_min)
        ) / 90) + 1e-6 as margin
    from _store.latest_results
    join _store.bench_questions using (question_key)
    join _store.methods using (bench_id)
    join (select id, rank() over (order by sort_key) as place from _store.labels) as model
        on model.id = model_id
    join _store.labels as named on named.id = judge_id
    join _store.definitions as judge on judge.id = judge_id
    where score is not null
),
-- Grades make millions of pairs, each of one opinion, so only the contests are counted up.
said as (
    select
        bench_id, judge_id, question_key, turn, model_id, opponent_id, model_sample, opponent_sample,
        case
            when judge_id <> 0 then label
            when voter_group in (select label from _store.labels where kind = 'judge')
                then voter_group || ' (votes)'
            else voter_group
        end as rater,
        count(*) filter (where points = 1)::int as wins,
        count(*) filter (where points = 0.5)::int as ties,
        count(*) filter (where points = 0)::int as losses
    from _store.contests
    left join _store.labels on id = judge_id
    where not is_history
    group by all
)
from said
union all
select
    bench_id, judge_id, question_key, turn, one.model_id, other.model_id, sample, sample, one.rater,
    (one.score - other.score >= one.margin)::int, (abs(one.score - other.score) < one.margin)::int,
    (other.score - one.score >= one.margin)::int
from graded as one
join graded as other using (bench_id, question_key, turn, judge_id, sample)
where one.place < other.place;
