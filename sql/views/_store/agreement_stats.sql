-- Grain: one row per (bench_id, rater_a, rater_b, ties, turn), and one per the same with gap in
-- place of turn. Each opinion of one rater on an item meets each of the other's; within a group of
-- voters, each pair of votes meets once.
-- ties  whether ties count; if not, a comparison is dropped where either side is one
-- gap   the lower end of a band 0.2 wide: how far apart rater_b puts the two models' win rates
create or replace view _store.agreement_stats as
with opinions as materialized (from _store.opinions),
gaps as (
    select
        bench_id, rater as rater_b, model_id, opponent_id,
        least(4, floor(5 * abs(sum(wins - losses)) / sum(wins + ties + losses))) / 5 as gap
    from opinions
    group by bench_id, rater, model_id, opponent_id
),
met as (
    select
        bench_id, turn, model_id, opponent_id, counts_ties,
        a.rater as rater_a, b.rater as rater_b,
        (a.rater = b.rater)::int as itself,  -- 1 where a vote must not meet itself
        a.wins as a_wins, a.ties * counts_ties::int as a_ties, a.losses as a_losses,
        b.wins as b_wins, b.ties * counts_ties::int as b_ties, b.losses as b_losses,
        a_wins + a_ties + a_losses as a_all, b_wins + b_ties + b_losses as b_all
    from opinions as a
    join opinions as b
        using (bench_id, question_key, turn, model_id, opponent_id, model_sample, opponent_sample)
    cross join (values (true), (false)) as ways(counts_ties)
    where (a.judge_id = 0, a.rater) < (b.judge_id = 0, b.rater)
        or (a.rater = b.rater and a.judge_id = 0)
),
summed as (
    select
        bench_id, rater_a, rater_b, counts_ties as ties, turn, gap, 1 + max(itself) as repeats,
        sum(a_all * (b_all - itself)) as pairs,
        sum(a_wins * b_wins + a_ties * b_ties + a_losses * b_losses - itself * a_all) as same,
        sum(a_wins * (b_all - itself))::double * sum(b_wins * (a_all - itself))
        + sum(a_ties * (b_all - itself))::double * sum(b_ties * (a_all - itself))
        + sum(a_losses * (b_all - itself))::double * sum(b_losses * (a_all - itself)) as by_chance
    from met
    join gaps using (bench_id, rater_b, model_id, opponent_id)
    group by bench_id, rater_a, rater_b, counts_ties, grouping sets ((turn), (gap))
)
select
    label as bench, rater_a, rater_b, turn, gap, ties,
    (same // repeats)::bigint as agree, (pairs // repeats)::bigint as total,
    same / pairs as agreement, _kappa(same / pairs, by_chance / pairs / pairs) as kappa
from summed
join _store.labels on id = bench_id
where pairs > 0;
