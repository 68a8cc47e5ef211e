-- name: voter_groups
select distinct voter_group from votes;

-- name: position
from position_bias
where list_contains($benches::varchar[], bench) and list_contains($judges::varchar[], judge)
order by bench, judge, category <> 'all', category, matches + incomplete desc;

-- name: agreement
-- With one name, that rater against every other. With more, only those among themselves.
select bench, rater_a, rater_b, turn, gap, ties, agree, total, agreement, kappa
from _store.agreement_stats
where if($by_gap, gap, turn) is not null and list_contains($benches::varchar[], bench)
    and list_contains($names::varchar[], regexp_replace(rater_a, ' \((grades|votes)\)$', ''))::int
    + list_contains($names::varchar[], regexp_replace(rater_b, ' \((grades|votes)\)$', ''))::int
    >= least(2, len($names::varchar[]))
order by bench, rater_a, rater_b, turn, gap, not ties;
