-- Grain: one row per (bench_id, voter_group, model_id, slice, part): the votes on a model, against
-- every opponent. A tie counts as half, and the interval is clustered by question.
create or replace view _store.vote_stats as
with either_side as (
    select
        bench_id, voter_group, question_key, turn,
        unnest([model_id, opponent_id]) as id,
        unnest([opponent_id, model_id]) as other_id,
        unnest([points, 1 - points]) as earned
    from _store.contests
    where judge_id = 0 and not is_history
),
per_question as (
    select
        bench_id, voter_group, id as model_id, slice, part,
        sum(earned) as total,
        count(*) as n,
        count(*) filter (where earned = 1) as wins,
        count(*) filter (where earned = 0) as losses,
        list(distinct other_id) as met
    from either_side
    join _store.slices using (bench_id, question_key, turn)
    group by bench_id, voter_group, id, slice, part, question_key
)
select
    bench_id, voter_group, model_id, slice, part,
    sum(wins)::bigint as wins,
    sum(losses)::bigint as losses,
    sum(n - wins - losses)::bigint as ties,
    sum(n)::bigint as matches,
    count(*) as questions,
    list_unique(flatten(list(met)))::bigint as opponents,
    _mean(total, n) as win_rate,
    _interval_end(_mean(total, n), _clustered_se(total, n), questions, 0) as ci_low,
    _interval_end(_mean(total, n), _clustered_se(total, n), questions, 1) as ci_high
from per_question
group by bench_id, voter_group, model_id, slice, part;
