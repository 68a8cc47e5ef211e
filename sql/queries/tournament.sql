-- name: turns
select question_key, turn from _store.bench_turns where bench_id = $bench;

-- name: answered
-- Which answers are stored. A slot is an index into $keys and $turns, and a model into $ids.
with slots as (
    select unnest($keys::bigint[]) as question_key, unnest($turns::int[]) as turn,
        unnest(range(len($turns::int[]))) as slot
)
select slot, list_position($ids::int[], model_id) - 1 as model
from _store.results
join slots using (question_key, turn)
where judge_id = 0 and sample = 1 and status = 'ok' and model is not null;

-- name: begun
-- Each match that was picked or played, numbered as above. Its points are NaN until it has its
-- verdicts. It is unfinished if another call could still give it an outcome. The first sample
-- stands for the match.
with slots as (
    select unnest($keys::bigint[]) as question_key, unnest($turns::int[]) as turn,
        unnest(range(len($turns::int[]))) as slot
),
models as (select unnest($ids::int[]) as id, unnest(range(len($ids::int[]))) as place),
orders as (
    select question_key, turn, model_id, opponent_id, status, choice
    from _store.results where judge_id = $judge and sample = 1
    union all
    select question_key, turn, model_id, opponent_id, null, null
    from _store.run_picks where judge_id = $judge and sample = 1
),
begun as (
    select
        slot, least(model.place, opponent.place) as one,
        greatest(model.place, opponent.place) as other,
        count(choice) < needed and count(*) filter (status not in ('ok', 'failed')) = 0 as unfinished,
        if(count(choice) >= needed, avg(
            if(choice = 'tie', 0.5, ((choice = 'first') = (model_id < opponent_id))::int)
        ), null) as mean
    from orders
    join slots using (question_key, turn)
    join models as model on model.id = model_id
    join models as opponent on opponent.id = opponent_id
    cross join (select 2 - count(*) as needed from _store.one_order_judges where judge_id = $judge)
    group by slot, one, other, needed
)
select
    slot, one, other, unfinished,
    case when mean is null then 'nan'::double when mean in (0, 1) then mean else 0.5 end as points
from begun
order by slot, one, other;

-- name: rated
-- How many of these models have a stored rating, and the width of the widest interval.
select count(*), max(rating_high - rating_low)
from _store.ratings
where bench_id = $bench and judge_id = $judge and list_contains($ids::int[], model_id)
    and not style_control;
