-- name: any_match
-- A row if there is anything to rate. This is much quicker to plan than stale_raters.
select 1 where exists (from _store.results where opponent_id <> 0) or exists (from _store.votes);

-- name: stale_raters
-- The judges and groups of voters whose stored fit on a current bench is stale or absent, with the
-- fields of Rater. Style control is slow, so such a fit is renewed only if one is stored already.
select present.*
from _store.evidence as present
join _store.labels on id = bench_id
left join (
    select
        bench_id, judge_id, voter_group, style_control,
        if(count(own_evidence) = count(*), min(evidence), 0) as fitted
    from _store.ratings
    group by all
) using (bench_id, judge_id, voter_group, style_control)
where is_current and if(fitted is null, not style_control, fitted <> evidence)
order by all;

-- name: voter_groups
select distinct bench_id, _voter_group(voter)
from _store.shown_votes
join _store.bench_questions using (question_key)
join _store.labels on id = bench_id
order by all;

-- name: evidence_by_model
-- For each selected model: the part of the rater's evidence that it is in, and how much of that
-- is selected. Under style control any new answer may bring a match in, so each counts for all.
with rated as not materialized (
    select question_key, model_id, opponent_id
    from _store.shown_results
    where $voter_group = '' and judge_id = $judge_id and opponent_id <> 0 and choice is not null
    union all
    select question_key, model_id, opponent_id
    from _store.shown_votes
    where _voter_group(voter) = $voter_group
),
-- With an `or` in place of the union, DuckDB would read the verdicts on every other model too.
given as (
    from rated where model_id in (select unnest($models::int[]))
    union all
    from rated
    where $run <> 0 and opponent_id in (select unnest($models::int[]))
        and not list_contains($models::int[], model_id)
),
history as (
    select id from _store.names where is_earlier and not list_contains($models::int[], id)
),
answered as (
    select count(*) as answers
    from _store.shown_results join _store.bench_questions using (question_key)
    where $style_control and bench_id = $bench and judge_id = 0 and status = 'ok'
),
by_pair as (
    select model_id, opponent_id, count(*) as n, count_if(is_chosen) as on_questions
    from given
    anti join history as own on own.id = model_id
    anti join history as other on other.id = opponent_id
    join (
        select question_key, question_key in (select unnest($questions::bigint[])) as is_chosen
        from _store.bench_questions
        where bench_id = $bench
    ) using (question_key)
    group by model_id, opponent_id
)
select
    id, sum(n)::bigint + answers,
    sum(if(list_contains($models::int[], other_id), on_questions, 0))::bigint + answers
from (
    select *, unnest([model_id, opponent_id]) as id, unnest([opponent_id, model_id]) as other_id
    from by_pair
)
cross join answered
where list_contains($models::int[], id)
group by id, answers;

-- name: stored
-- The rater's stored groups that have a selected model, with the fields of Rating.
with own as not materialized (
    from _store.ratings
    where bench_id = $bench_id and judge_id = $judge_id and voter_group = $voter_group
        and style_control = $style_control
)
select * exclude (bench_id, judge_id, voter_group, style_control, evidence)
    replace (if($with_resamples, resamples, []) as resamples)
from own
where group_number in (select group_number from own where list_contains($models::int[], model_id));

-- name: contests
-- The rater's selected matches or votes, summed for each pair of models and question, and for style
-- control each turn and sample.
-- The order is fixed, so that the bootstrap is repeatable.
select
    question_key, if($style_control, turn, 0) as turn, model_id, opponent_id,
    if($style_control, model_sample, 0) as model_sample,
    if($style_control, opponent_sample, 0) as opponent_sample,
    count_if(points = 1)::int as wins, count_if(points = 0)::int as losses, count(*)::int as matches,
    sum(weighted) as weighted, sum(weight)::double as weight
from _store.contests
where bench_id = $bench and judge_id = $judge_id and voter_group = $voter_group
    and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
group by all
order by all;
