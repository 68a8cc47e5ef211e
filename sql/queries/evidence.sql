-- name: results
-- Every result of the current benches, without its text, in the order in which a report keeps them.
with scales as (
    select
        unnest($benches::varchar[]) as bench, unnest($judges::varchar[]) as judge,
        unnest($lows::double[]) as low, unnest($highs::double[]) as high
),
unmet as (
    select
        bench, judge, model, question_id, turn, sample,
        string_agg(distinct name, chr(31) order by name) as unmet
    from _store.named_criteria
    where not met
    group by all
),
graded as (
    select
        'grade' as kind, bench, judge, question_id, category, turn, model, sample, passed, unmet,
        coalesce(format('{:g}', score), status) as outcome, status <> 'ok' as failed,
        (score - low) / (high - low) as share, coalesce(strlen(text), 0) as size
    from grades join scales using (bench, judge)
    left join unmet using (bench, judge, model, question_id, turn, sample)
),
in_one_order as (select label from _store.labels join _store.one_order_judges on id = judge_id),
paired as (
    select
        'match' as kind, bench, judge, question_id, category, turn, sample,
        model_a as model, model_b as opponent,
        min(verdicts.winner) filter (where judge in (from in_one_order)) as alone,
        coalesce(matches.winner, alone, min(nullif(status, 'ok')), 'missing') as outcome,
        coalesce(matches.winner, alone) is null as failed, not any_value(consistent) as flipped,
        coalesce(sum(strlen(text)), 0)::bigint as size
    from verdicts
    left join matches using (bench, judge, model_a, model_b, question_id, turn, category, sample)
    group by bench, judge, question_id, category, turn, sample, model_a, model_b, matches.winner
    union all by name
    select
        'vote' as kind, bench, voter_group as judge, question_id, category, turn, 1 as sample,
        model_a as model, model_b as opponent, winner as outcome, false as failed, 0 as size
    from votes
),
listed as (
    select *, greatest(share - min(share) over same, max(share) over same - share) > $apart
        as disputed
    from graded window same as (partition by bench, question_id, turn, sample, model)
    union all by name
    select *, not failed
        and min(if(failed, null, outcome)) over same <> max(if(failed, null, outcome)) over same
        as disputed
    from paired window same as (partition by bench, question_id, turn, sample, model, opponent)
    union all by name
    select
        'answer' as kind, bench, question_id, category, turn, model, sample, status as outcome,
        true as failed, 0 as size
    from answers where status <> 'ok'
),
earlier as (select label from _store.labels where is_earlier),
-- Results are numbered within each cell of the report and kind of outcome, so that every cell keeps
-- some. All cells favour the same questions, so that their transcripts share answers.
numbered as (
    select *, row_number() over (
        partition by
            bench, judge, kind, model, coalesce(opponent, category), day, flipped, passed,
            if(kind = 'grade', [share > 0.5, disputed]::varchar, outcome)
        order by
            size = 0 and passed is null, abs(share - 0.5) desc, disputed desc, hash(question_id),
            turn, sample
    ) as place
    from listed
    join (select bench, question_id, day from questions) using (bench, question_id)
    where bench in (select label from benches where is_current)
        and model not in (from earlier) and coalesce(opponent, model) not in (from earlier)
)
select
    kind, bench, judge, question_id, turn, model, opponent, sample, outcome, failed,
    round(share, 4) as share, passed, unmet,
    coalesce(flipped, false) as flipped, coalesce(disputed, false) as disputed, size,
    sum(size) over (partition by bench, question_id, turn, model, opponent)::bigint as case_size
from numbered
order by
    if(coalesce(passed, size = 0 and not failed), 4 * place, place), not failed, kind,
    hash(bench, judge, question_id, turn, sample, model, opponent, outcome);

-- name: openings
-- The start of each turn of each question in the current benches.
select
    bench, question_id, category, tags, day,
    list_transform(turns, lambda t: t[:160]) as openings
from questions
where bench in (select label from benches where is_current);

-- name: sizes
-- The bytes of each model's answers to a question and, under the model '', of the question itself.
select bench, question_id, model, sum(strlen(concat(text, context::varchar, messages::varchar)))::bigint
from answers
where model not in (select label from _store.labels where is_earlier)
group by all
union all
select bench, question_id, '', strlen([turns, reference, [system], context, history]::varchar)
from questions;

-- name: questions
-- The questions of some cases, which are given as parallel lists. Their other columns may hold
-- customers' details, and a report gets passed on.
select * exclude (meta)
from questions
semi join (select unnest($benches::varchar[]) as bench, unnest($ids::varchar[]) as question_id)
    using (bench, question_id);

-- name: answers
-- The answers of both models of those cases.
select
    bench, question_id, model, sample, turn, status, cause, truncated, refused, text,
    json_object('context', context, 'messages', messages) as details
from answers
semi join (
    select
        unnest($benches::varchar[] || $benches::varchar[]) as bench,
        unnest($ids::varchar[] || $ids::varchar[]) as question_id,
        unnest($models::varchar[] || $opponents::varchar[]) as model
) using (bench, question_id, model);

-- name: judgments
-- The grades, verdicts and votes of those cases.
with cases as (
    select
        unnest($benches::varchar[]) as bench, unnest($ids::varchar[]) as question_id,
        unnest($turns::int[]) as turn, unnest($models::varchar[]) as model,
        unnest($opponents::varchar[]) as opponent
)
select * exclude (message), coalesce(if(status = 'ok', message, null), text) as reason
from (
    select
        'grade' as kind, bench, question_id, turn, model, null::varchar as opponent, judge, sample,
        status, cause, message, score, passed, text
    from grades
    semi join (from cases where opponent is null) using (bench, question_id, turn, model)
    union all by name
    from (
        select
            'match' as kind, bench, question_id, turn, model_a as model, model_b as opponent,
            judge, sample, sample_a, sample_b, position_order, status, cause, message, winner,
            weight, text
        from verdicts
        union all by name
        select
            'vote' as kind, bench, question_id, turn, model_a as model, model_b as opponent,
            voter as judge, 1 as sample, 'ok' as status, winner
        from votes
    )
    semi join cases using (bench, question_id, turn, model, opponent)
)
order by kind, judge, sample, position_order;

-- name: criteria
-- The criteria of those cases' grades. Those of the $private judges hold nothing of a row's columns.
select
    bench, question_id, turn, model, null as opponent, judge, sample, null as position_order,
    list({
        criterion: if(list_contains($private::varchar[], judge), name, criterion),
        met: met, reason: reason
    } order by position) as criteria
from _store.named_criteria
semi join (
    select
        unnest($benches::varchar[]) as bench, unnest($ids::varchar[]) as question_id,
        unnest($turns::int[]) as turn, unnest($models::varchar[]) as model,
        unnest($opponents::varchar[]) as opponent
) using (bench, question_id, turn, model)
group by all;

-- name: asked
-- What it takes to rebuild the prompts of those cases. The two orders of a match are two rows.
with named as (
    select
        * exclude (model, opponent),
        if(coalesce(model_sorts_first, true), model, opponent) as model,
        if(coalesce(model_sorts_first, true), opponent, model) as opponent
    from _store.bench_results
    where judge_id <> 0
)
select
    bench, question_id, turn, model, named.opponent, judge, sample,
    case model_sorts_first when true then 'ab' when false then 'ba' end as position_order,
    bench_id, question_key, judge_id, model_id, opponent_id, model_sample, opponent_sample,
    call_id, columns_digest, prompt
from named
semi join (
    select
        unnest($benches::varchar[]) as own_bench, unnest($ids::varchar[]) as id,
        unnest($turns::int[]) as own_turn, unnest($models::varchar[]) as one,
        unnest($opponents::varchar[]) as other
) on bench = own_bench and question_id = id and turn = own_turn and model = one
    and opponent is not distinct from other
left join _store.sources using (question_key, turn, judge_id, model_id, opponent_id, sample)
where call_id is not null or prompt is not null
order by question_key, turn, judge_id, model_id, opponent_id, sample;
