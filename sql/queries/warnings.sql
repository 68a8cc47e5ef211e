-- name: model_coverage
-- For each model: the turns where it has a result of this kind, and those where any model has one.
-- A model of logs has its own conversations, and so has no row.
with judged as materialized (
    select distinct model_id, question_key, turn, category
    from _store.marks
    join _store.questions using (question_key)
    where bench_id = $bench and judge_id = $judge and _store.is_kind(opponent_id, $basis)
        and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
),
wanted as (
    select distinct model_id, question_key, turn
    from (
        select distinct model_id, categories from _store.lineups
        where models_of = 0 and bench_id = $bench and judge_id = $judge
            and _store.is_kind(opponent_id, $basis) and list_contains($models, model_id)
            and model_id not in (select unnest(limited_ids) from _store.limited)
    )
    -- The baseline of one category is not expected in the others.
    join (select distinct question_key, turn, category from judged)
        on categories is null or list_contains(categories, category)
)
select model_id, count(judged.turn), count(*)
from wanted left join judged using (model_id, question_key, turn)
group by model_id;

-- name: questions_asked
-- How many questions the judge was asked to grade, and on how many it was asked for verdicts.
select if(opponent_id = 0, 'scores', 'matches') as figures, count(distinct question_key)
from _store.asked
where models_of = $run and run_id = $run and bench_id = $bench and judge_id = $judge
    and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
group by figures
order by figures desc;

-- name: hidden_versions
-- The versions that are not current and have results on this bench, or on another version of it.
with namesakes as (
    select other.id, other.kind from _store.labels as own
    join _store.labels as other using (kind, name)
    where own.id in ($bench, $judge)
),
rated as (
    select question_key, judge_id, model_id from _store.results where judge_id <> 0
    union
    select question_key, 0, unnest([model_id, opponent_id]) from _store.votes
),
-- Results carry over to a new version of a bench, so an old one is hidden only where some did not.
with_results as (
    select unnest(if(
        question_key in (select question_key from _store.bench_questions where bench_id = $bench),
        [judge_id, model_id],
        [bench_id]
    )) as id
    from rated
    join _store.bench_questions using (question_key)
    where bench_id in (select id from namesakes)
        and ($judge is null or judge_id in (select id from namesakes))
)
select label from _store.labels
where id in (from with_results) and not is_current and not is_earlier and id is distinct from $judge
order by kind desc, name, version desc;
