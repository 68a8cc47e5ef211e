-- name: accepted
-- The standing acceptance of each model's name, on any version of a bench.
select model_id, accepted_at, accepted_by, note
from _store.accepted
where bench_name = $bench_name and is_standing;

-- name: accept
insert into _store.acceptances values ($model, $bench, $at, $by, $note);

-- name: judged_on
-- For each bench on which a model has been judged: its latest version with such results, whether
-- any is a grade, and the last run that had the model judged there, which imported results lack.
with judged as (
    select bench_id as id, bool_or(opponent_id = 0) as has_grades
    from _store.results join _store.bench_questions using (question_key)
    where model_id = $model and judge_id <> 0 and status = 'ok'
    group by bench_id
),
benches as (
    select name, arg_max(id, (is_current, version)) as bench_id, bool_or(has_grades) as has_grades
    from _store.definitions
    join _store.names using (id, name, version, is_current)
    join judged using (id)
    group by name
)
select benches.bench_id, has_grades, run_id, status, command
from benches
left join (
    select name, run_id, status, command
    from _store.runs join _store.definitions on id = bench_id
    where run_id in (select run_id from _store.run_lineups where model_id = $model and judge_id <> 0)
    qualify run_id = max(run_id) over (partition by name)
) using (name)
order by name;

-- name: cast
-- A run's bench, and the judges and models that it had.
select bench_id, list(distinct judge_id) filter (judge_id <> 0), list(distinct model_id)
from _store.runs join _store.run_lineups using (run_id)
where run_id = $run
group by bench_id;

-- name: older
-- The models whose measurement began on a day before the run's. A copy counts from its original.
select own.id, min(original.created_at)::date as day
from _store.definitions as own
join _store.definitions as original using (kind, name, version)
where list_contains($models::int[], own.id)
    and original.measurement is not distinct from own.measurement
group by own.id
having day < (select started_at::date from _store.runs where run_id = $run);

-- name: tallies
-- What a run has of each model's results. A verdict counts for both of its models.
select
    run_id, judge_id, id as model_id,
    case when judge_id = 0 then 'answers' when opponent_id = 0 then 'grades' else 'verdicts' end
        as kind,
    sum(ok)::bigint as ok, sum(wanted)::bigint as wanted
from (select *, unnest([model_id, opponent_id]) as id from _store.tallies where run_id = $run)
where id <> 0
group by all
having sum(wanted) > 0
order by all;

-- name: scores
select judge_id, model_id, score, questions, samples, noise
from _store.score_stats
left join _store.sample_noise using (run_id, bench_id, judge_id, model_id, bench, judge, model)
where run_id = $run and bench_id = $bench and slice = 'all';

-- name: win_rates
select judge_id, model_id, if(weighted, weighted_win_rate, win_rate) as score, questions
from _store.win_stats
join _store.methods using (bench_id)
where models_of = $run and run_id = $run and bench_id = $bench and pool = 'all' and slice = 'all';

-- name: old_turns
-- Of the turns on which the new side is judged, those that the old side has answered, and how many
-- of these the two are paired on.
select count(*), count(paired.turn)
from (
    select distinct question_key, turn
    from _store.results
    where judge_id = $judge and model_id = $new and status = 'ok'
        and question_key in (select unnest($questions::bigint[]))
)
semi join (from _store.results where judge_id = 0 and model_id = $old and status = 'ok')
    using (question_key, turn)
left join (
    select distinct question_key, turn
    from _store.model_pairs($bench, $judge, $old, $new, $basis, false)
) as paired using (question_key, turn);

-- name: answered_whole
-- The questions of which a model has answered every turn, at least once.
select question_key
from _store.results join _store.questions using (question_key)
where judge_id = 0 and model_id = $model and status = 'ok'
group by question_key, turns, first_turn
having count(distinct turn) > len(turns) - first_turn;

-- name: must_pass
-- Whether all of a question's grades reach the mark. It is NULL if none fails and one is missing.
select
    question_key,
    case when min(score) < $mark then false when count(score) = count(*) then true end
from _store.wanted
left join _store.results using (question_key, turn, judge_id, model_id, opponent_id, sample)
where run_id = $run and judge_id = $judge and model_id = $model and opponent_id = 0
    and question_key in (select unnest($questions::bigint[]))
group by question_key;

-- name: texts
-- Each side's answer to each turn, with what the judge wrote: the new side's worst sample, and the
-- old side's best.
with chosen as materialized (
    select question_key, turn, judge_id, model_id, opponent_id, sample, model_sample
    from _store.marks
    where bench_id = $bench and judge_id = $judge and model_id in ($old, $new)
        and _store.is_kind(opponent_id, $basis)
        and question_key in (select unnest($questions::bigint[]))
    qualify row_number() over (
        partition by question_key, turn, model_id
        order by if(model_id = $new, value, -value), sample, opponent_id
    ) = 1
)
select chosen.question_key, chosen.turn, chosen.model_id, answer.text, reason
from chosen
left join (
    select question_key, turn, model_id, sample as model_sample, text
    from _store.results
    where judge_id = 0 and model_id in ($old, $new)
) as answer using (question_key, turn, model_id, model_sample)
left join (
    select question_key, turn, model_id, opponent_id, sample, reason
    from _store.judgments
    where bench_id = $bench and judge_id = $judge and model_id = $new
        and question_key in (select unnest($questions::bigint[]))
) using (question_key, turn, model_id, opponent_id, sample);

-- name: spend
select coalesce(sum(calls), 0)::bigint, fsum(cost_usd), coalesce(sum(unpriced_calls), 0)::bigint
from costs
where run_id >= $first and list_contains($runs::int[], run_id);
