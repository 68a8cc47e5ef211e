-- name: bases
-- Where both models were to be judged, even if that failed: a gate must not slip from grades to
-- matches. Grades come first.
select bench_id, judge_id, if(opponent_id = 0, 'grades', 'matches') as basis
from _store.lineups
where models_of = 0 and model_id in ($old, $new)
    and list_contains($benches::int[], bench_id) and judge_id = coalesce($judge, judge_id)
group by all
having count(distinct model_id) = 2
order by basis;

-- name: differences
-- The new model less the old, in each part of a slice, on $questions or else on all.
with pairs as (
    select part, shared.*
    from _store.model_pairs($bench, $judge, $old, $new, $basis, $slice <> 'turn') as shared
    join _store.slices using (question_key, turn)
    where bench_id = $bench and slice = $slice
        and ($questions::bigint[] is null or question_key in (select unnest($questions::bigint[])))
),
totals as (from _store.question_totals('pairs', $bench, $basis = 'grades' and $slice <> 'turn'))
from _store.differences('totals', $span);

-- name: expected_turns
-- In each part, the turns that either model was to be judged on: those of their runs, or else all.
-- Where the judge or a model is for some questions only, the runs have picked those.
with own as (
    select run_id, list_has_any(limited_ids, [judge_id, model_id]) as is_limited
    from _store.run_lineups, _store.limited
    where judge_id = $judge and model_id in ($old, $new)
),
chosen as (
    select unnest(question_keys) as question_key
    from _store.runs
    where bench_id = $bench and run_id in (select run_id from own where not is_limited)
    union
    select question_key
    from _store.picks
    where bench_id = $bench and judge_id = $judge and model_id in ($old, $new) and not is_superseded
)
select part, count(*)
from _store.slices
where bench_id = $bench and slice = $slice and (
    not exists (from chosen) or question_key in (
        from chosen
        union select question_key from _store.results
        where judge_id = $judge and model_id in ($old, $new)
    )
)
group by part
order by try_cast(part as integer), part;

-- name: regressions
-- The five turns on which the new model fell furthest.
select question_id, turn, category, avg(old) as old_value, avg(new) as new_value
from _store.model_pairs($bench, $judge, $old, $new, $basis, false)
join _store.bench_turns using (question_key, turn)
where bench_id = $bench
    and ($questions::bigint[] is null or question_key in (select unnest($questions::bigint[])))
group by all
having new_value < old_value
order by new_value - old_value, question_id, turn
limit 5;

-- name: sparse_pairing
-- A row if a run picked either model's matches with an opponent on only some of its turns.
with picked as (
    select run_id, least(model_id, opponent_id) as one, greatest(model_id, opponent_id) as other,
        count(distinct (question_key, turn)) as turns
    from _store.picks
    where bench_id = $bench and judge_id = $judge and opponent_id <> 0
        and (model_id in ($old, $new) or opponent_id in ($old, $new))
    group by all
),
-- A judge with `where` has its own rows, which are the ones that the run picked any match on.
covered as (
    select run_id, count(distinct (question_key, turn)) as every_turn
    from _store.picks
    where bench_id = $bench and judge_id = $judge and opponent_id <> 0
    group by all
)
select run_id from picked join covered using (run_id) where turns < every_turn limit 1;

-- name: rated_matches
-- The matches of either model that have an outcome, and those that were asked for. `met` counts
-- the turns on which the two were to play each other.
select
    count(mark) as turns, count(*) as expected,
    count(distinct (question_key, turn)) filter (where opponent_id = $old) as met
from _store.asked
left join _store.marks using (bench_id, question_key, turn, judge_id, model_id, opponent_id, sample)
where models_of = 0 and run_id = 0 and bench_id = $bench and judge_id = $judge and opponent_id <> 0
    and model_id in ($old, $new) and not (model_id = $old and opponent_id = $new);
