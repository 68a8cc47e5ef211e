-- name: voter_groups
select distinct voter_group from votes;

-- name: position
from position_bias
where list_contains($benches::varchar[], bench) and list_contains($judges::varchar[], judge)
order by bench, judge, category <> 'all', category, matches + incomplete desc;

-- name: agreement
-- With one name, that rater against every other. With more, only those among themselves.
-- Each row also has the pair's figures over all turns.
with stats as materialized (from _store.agreement_stats)
select
    own.*, overall.agree as overall_agree, overall.total as overall_total,
    overall.agreement as overall_agreement, overall.ci_low as overall_low,
    overall.ci_high as overall_high, overall.questions as overall_questions
from stats as own
join (from stats where turn is null and gap is null) as overall using (bench, rater_a, rater_b, ties)
where if($by_gap, own.gap, own.turn) is not null and list_contains($benches::varchar[], bench)
    and list_contains($names::varchar[], regexp_replace(rater_a, ' \((grades|votes)\)$', ''))::int
    + list_contains($names::varchar[], regexp_replace(rater_b, ' \((grades|votes)\)$', ''))::int
    >= least(2, len($names::varchar[]))
order by bench, rater_a, rater_b, own.turn, own.gap, not ties;
