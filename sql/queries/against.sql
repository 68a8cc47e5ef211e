-- name: bases
-- What each model can be paired with $old on: grades if both were to be graded, even if that
-- failed, and otherwise matches.
with kinds as (
    select distinct model_id, if(opponent_id = 0, 'grades', 'matches') as basis
    from _store.lineups
    where models_of = 0 and bench_id = $bench and judge_id = $judge
        and list_contains(list_append($models::int[], $old), model_id)
)
select model_id, min(basis)
from kinds
where model_id <> $old and basis in (select basis from kinds where model_id = $old)
group by model_id;

-- name: differences
-- For each part, its new models less its old ones, over many pairs at once. Each pair is joined as
-- in _store.model_pairs. $parts, $olds and $news are parallel lists, and $models has all their ids.
-- new_ids  the new model of each pair that shares a result
with chosen as (
    select unnest($parts::int[]) as id, unnest($olds::int[]) as old_id, unnest($news::int[]) as new_id
),
means as materialized (
    from _store.turn_means($bench, $judge, $basis = 'grades')
    where _store.is_kind(opponent_id, $basis) and list_contains($models::int[], model_id)
        and question_key in (select unnest($questions::bigint[]))
),
pairs as (
    select
        {id: id, new_id: new_id} as part, old.question_key, old.turn, 1 as sample,
        old.value as old, new.value as new, old.weight as old_weight, new.weight as new_weight
    from chosen
    join means as old on old.model_id = old_id
    join means as new on new.model_id = new_id and new.opponent_id = old.opponent_id
        and new.question_key = old.question_key and new.turn = old.turn
    where $basis <> 'matches'
        and old.opponent_id not in (select id from _store.names where is_earlier)
    union all
    select {id: id, new_id: new_id}, question_key, turn, 1, 0.5, value, 1, weight
    from chosen
    join means on model_id = new_id and opponent_id = old_id
    where $basis = 'matches'
),
per_pair as materialized (from _store.question_totals('pairs', $bench, $basis = 'grades')),
-- The pairs of a part met the same questions, so each question stays one cluster.
totals as (
    select
        per_pair.part.id as part, stratum, sum(turns) as turns,
        sum(old) as old, sum(new) as new, sum(old_n) as old_n, sum(new_n) as new_n
    from per_pair
    group by per_pair.part.id, question_key, stratum
)
from _store.differences('totals', $span)
join (
    select per_pair.part.id as part, list(distinct per_pair.part.new_id) as new_ids
    from per_pair
    group by per_pair.part.id
) using (part);
