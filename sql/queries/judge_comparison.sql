-- name: replies
-- What became of each judge's results on each bench, for grades and for matches.
select
    bench_id, judge_id, if(opponent_id = 0, 'grades', 'matches') as basis,
    count(*) filter (where status <> 'failed') as replies,
    count(*) filter (where status not in ('ok', 'failed')) as unread_replies,
    count(*) filter (where status = 'failed') as missing
from _store.latest_results
join _store.bench_questions using (question_key)
where list_contains($benches::int[], bench_id) and list_contains($judges::int[], judge_id)
group by all;

-- name: voters
-- Who voted on a bench. Some published votes are a model's, which its name gives away.
select voter, voter_group, _is_model_voter(voter)
from votes
where bench = $label
group by all
order by all;

-- name: pairs
-- Each pair of answers that a judge of $judges has an opinion on, or that $voters voted on.
-- points  the model's, by each judge in turn; NULL where it has no opinion
-- unread  for each judge, whether it replied about the pair but could not be read
with opinions as (
    select
        question_key, turn, model_id, opponent_id, model_sample, opponent_sample,
        map(list(judge_id), list((wins + ties / 2) / (wins + ties + losses))) as said
    from _store.opinions
    join _store.labels on id = judge_id
    where bench_id = $bench and list_contains($judges::int[], judge_id)
        and rater = label || if($basis = 'grades', ' (grades)', '')
    group by all
),
voted as (
    select
        question_key, turn, own.id as model_id, other.id as opponent_id,
        1 as model_sample, 1 as opponent_sample,
        count(*) filter (where winner = 'model_a') as wins,
        count(*) filter (where winner = 'tie') as ties,
        count(*) filter (where winner = 'model_b') as losses,
        count(*) filter (where drawn = 'disputed') as disputed
    from votes
    join (select vote_key, question_key from _store.votes) using (vote_key)
    join _store.labels as own on own.kind = 'model' and own.label = model_a
    join _store.labels as other on other.kind = 'model' and other.label = model_b
    where bench = $label and list_contains($voters::varchar[], voter)
    group by all
),
replied as (
    select
        question_key, turn, judge_id, least(model_id, opponent_id) as lower_id,
        greatest(model_id, opponent_id) as higher_id, status <> 'ok' as is_unread
    from _store.results semi join voted using (question_key, turn)
    where list_contains($judges::int[], judge_id) and sample = 1 and status <> 'failed'
        and _store.is_kind(opponent_id, $basis)
),
needed as (
    -- A match needs its own verdicts, and a pair of grades the grade of each answer.
    select *, unnest(if(
        $basis = 'grades',
        [[0, model_id], [0, opponent_id]],
        [list_sort([model_id, opponent_id])]
    )) as ids
    from voted
),
silences as (
    select question_key, turn, model_id, opponent_id, list(judge_id) as silent
    from (
        select needed.question_key, needed.turn, model_id, opponent_id, judge_id
        from needed
        join replied on (replied.question_key, replied.turn, lower_id, higher_id)
            = (needed.question_key, needed.turn, ids[1], ids[2])
        group by all
        having bool_or(is_unread) and count(distinct ids) = if($basis = 'grades', 2, 1)
    )
    group by all
),
lengths as (
    select question_key, turn, model_id, sample as model_sample, log2(length(text)) as doublings
    from _store.results where text <> ''
),
pairs as (
    from opinions
    full join (from voted left join silences using (question_key, turn, model_id, opponent_id))
        using (question_key, turn, model_id, opponent_id, model_sample, opponent_sample)
)
select
    pairs.question_key, pairs.model_id, opponent_id, own.doublings - other.doublings as doublings,
    coalesce(wins, 0) as wins, coalesce(ties, 0) as ties, coalesce(losses, 0) as losses,
    coalesce(disputed, 0) as disputed,
    [said[id] for id in $judges::int[]] as points,
    [coalesce(list_contains(silent, id), false) for id in $judges::int[]] as unread
from pairs
left join lengths as own using (question_key, turn, model_id, model_sample)
left join lengths as other on (other.question_key, other.turn, other.model_id, other.model_sample)
    = (pairs.question_key, pairs.turn, opponent_id, opponent_sample)
order by pairs.question_key, pairs.turn, pairs.model_id, opponent_id, pairs.model_sample;

-- name: sets
-- Each set that one of $judges was qualified on, with those that most of them share first.
-- missing  the calls that got no reply, and so keep an item out of the figures
with items as (from _store.qualified_items where list_contains($judges::int[], judge_id)),
per_question as (
    select judge_id, set_name, sum(leaning)::double as total, count(leaning) as n
    from items
    group by judge_id, set_name, cluster
),
leanings as (
    select
        judge_id, set_name, _mean(total, n) as bias, _clustered_se(total, n) as se,
        count(total) as questions
    from per_question
    group by judge_id, set_name
),
failures as (
    select judge_id, name[length('(probe) qualify ') + 1:] as set_name, count(*) as failed
    from _store.results
    join _store.bench_questions using (question_key)
    join _store.definitions on id = bench_id
    anti join items using (judge_id, question_key)
    where status = 'failed' and is_current and starts_with(name, '(probe) qualify ')
    group by all
)
select
    judge_id, set_name, coalesce(failed, 0) as missing, bias as position_bias,
    _interval_end(bias, se, questions, -1) as position_low,
    _interval_end(bias, se, questions, 1) as position_high
from leanings
left join failures using (judge_id, set_name)
order by count(*) over (partition by set_name) desc, set_name;

-- name: costs
-- The mean price of a judge's calls on the bench, or else of all its calls. NULL if any has none.
with own as (
    select caller_id, cost_usd, call_id in (
        select call_id from _store.results join _store.bench_questions using (question_key)
        where bench_id = $bench and list_contains($judges::int[], judge_id) and call_id is not null
    ) as on_bench
    from _store.replies
    where list_contains($judges::int[], caller_id)
    qualify on_bench = bool_or(on_bench) over (partition by caller_id)
)
select caller_id, if(count(cost_usd) = count(*), 1000 * avg(cost_usd), null)
from own
group by caller_id;
