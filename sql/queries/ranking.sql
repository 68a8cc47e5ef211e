-- name: cut_off_shares
select model_id, avg(truncated::int)
from _store.results join _store.bench_questions using (question_key)
where bench_id = $bench and judge_id = 0 and status = 'ok'
    and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
group by model_id;

-- name: ahead_of_next
-- Whether each model's grades are above those of the next in $models, beyond chance. One that shares
-- no turn with the next has no row.
with graded as (
    select question_key, turn, model_id, value as score from _store.turn_means($bench, $judge, true)
    where opponent_id = 0
        and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
),
pairs as (
    select
        above.model_id as part, above.question_key, above.turn, 1 as sample,
        below.score as old, above.score as new, 1 as old_weight, 1 as new_weight
    from (select unnest($models[:-2]) as id, unnest($models[2:]) as next_id)
    join graded as above on above.model_id = id
    join graded as below on (below.model_id, below.question_key, below.turn)
        = (next_id, above.question_key, above.turn)
),
totals as (from _store.question_totals('pairs', $bench, true))
select part, ci_low > 0 from _store.differences('totals', $span);

-- name: turn_count
select count(*) from _store.bench_turns
where bench_id = $bench and question_key in (select unnest($questions::bigint[]));

-- name: pair_coverage
-- For each group of models, which $numbers gives for $models: the pairs that met, the turns that any
-- met on, the fewest turns of a pair, its fewest and most matches, and all the matches.
-- The samples of a match weigh as one, so they count as one in the fewest and the most.
with met as (
    select
        number, model_id, opponent_id, round(sum(share))::bigint as matches,
        count(*) as samples,
        list(hash(question_key, turn)) as turns
    from _store.contests
    join (select unnest($models::int[]) as model_id, unnest($numbers::int[]) as number)
        using (model_id)
    where bench_id = $bench and judge_id = $judge_id and voter_group = $voter_group
        and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
    group by number, model_id, opponent_id
)
select
    number, count(*), list_unique(flatten(list(turns))), min(list_unique(turns)),
    min(matches), max(matches), sum(samples)::bigint
from met
group by number;
