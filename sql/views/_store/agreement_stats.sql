-- Grain: one row per (bench_id, rater_a, rater_b, ties, turn), one per the same with gap in place of
-- turn, and one with neither. Each opinion of one rater on an item meets each of the other's; within
-- a group of voters, each pair of votes meets once.
-- ties  whether ties count; if not, a comparison is dropped where either side is one
-- gap   the lower end of a band 0.2 wide: how far apart rater_b puts the two models' win rates
create or replace view _store.agreement_stats as
-- Millions of opinions meet, so none is held longer than the join needs it, and a rater is a number.
with raters as materialized (
    select
        rater, rubric, judge_id = 0 as is_group,
        row_number() over (order by is_group, rater)::int as place,
        case
            when is_group then 'votes'
            when rater like '% (grades)' then 'grades'
            when judge_id in (from _store.one_order_judges) then 'verdicts in one order'
            else 'verdicts'
        end as kind
    from (select distinct rater, judge_id from _store.opinions)
    left join _store.rubrics using (judge_id)
),
opinions as not materialized (
    select opinions.* exclude (rater, judge_id), place, is_group
    from _store.opinions as opinions
    join raters using (rater)
),
gaps as (
    select
        bench_id, place, model_id, opponent_id,
        least(4, floor(5 * abs(sum(wins - losses)) / sum(wins + ties + losses))) / 5 as gap
    from opinions
    group by bench_id, place, model_id, opponent_id
),
met as (
    select
        bench_id, question_key, turn, gap, counts_ties, a.place as a_place, b.place as b_place,
        (a.place = b.place)::int as itself,  -- 1 where a vote must not meet itself
        a.wins as a_wins, a.ties * counts_ties::int as a_ties, a.losses as a_losses,
        b.wins as b_wins, b.ties * counts_ties::int as b_ties, b.losses as b_losses,
        a_wins + a_ties + a_losses as a_all, b_wins + b_ties + b_losses as b_all
    from (from opinions where is_group or place < (select max(place) from raters)) as a
    join (
        from opinions
        join gaps using (bench_id, place, model_id, opponent_id)
        where is_group or place > 1
    ) as b
        using (bench_id, question_key, turn, model_id, opponent_id, model_sample, opponent_sample)
    cross join (values (true), (false)) as ways(counts_ties)
    where a.place < b.place + b.is_group::int
),
per_question as (
    select
        bench_id, a_place, b_place, counts_ties as ties, turn, gap, question_key,
        sum(a_all * (b_all - itself))::double as n,
        sum(a_wins * b_wins + a_ties * b_ties + a_losses * b_losses - itself * a_all)::double as same,
        sum(a_wins * (b_all - itself))::double as a_won, sum(b_wins * (a_all - itself))::double as b_won,
        sum(a_ties * (b_all - itself))::double as a_tied, sum(b_ties * (a_all - itself))::double as b_tied
    from met
    group by bench_id, a_place, b_place, counts_ties, question_key, grouping sets ((turn), (gap), ())
    having n > 0
),
parts as (
    select
        {'bench_id': bench_id, 'a': a_place, 'b': b_place, 'ties': ties, 'turn': turn, 'gap': gap}
            as part,
        *
    from per_question
),
with_chance as (
    select
        part, n, same, n - same as apart,
        -- This is how often the question's opinions differ from the other rater's at large.
        2 * n - (
            a_won * sum(b_won) over own + b_won * sum(a_won) over own
            + a_tied * sum(b_tied) over own + b_tied * sum(a_tied) over own
            + (n - a_won - a_tied) * sum(n - b_won - b_tied) over own
            + (n - b_won - b_tied) * sum(n - a_won - a_tied) over own
        ) / sum(n) over own as by_chance
    from parts
    window own as (partition by part)
)
select
    label as bench, a.rater as rater_a, b.rater as rater_b,
    part.turn as turn, part.gap as gap, part.ties as ties,
    (agree / (1 + (part.a = part.b)::int))::bigint as agree,
    (total / (1 + (part.a = part.b)::int))::bigint as total,
    agreement, kappa, ci_low, ci_high, kappa_low, kappa_high, questions,
    a.kind as kind_a, b.kind as kind_b, coalesce(a.rubric = b.rubric, true) as same_rubric
from _agreements('with_chance')
join raters as a on a.place = part.a
join raters as b on b.place = part.b
join _store.labels on id = part.bench_id;
