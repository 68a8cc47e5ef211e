-- name: win_rates
from corrected_win_rates
where list_contains($benches::varchar[], bench)
order by bench, judge, win_rate desc nulls last, judge_win_rate desc, model;

-- name: standings
-- Every judge that has matches, with the number of votes on them that were drawn in each way.
select
    bench, judge,
    count(*) filter (where standing = 'random') as random,
    count(*) filter (where standing = 'outgrown') as outgrown,
    count(*) filter (where standing = 'disputed') as disputed,
    count(*) filter (where standing = 'unknown') as unknown
from (select distinct bench, judge from _store.correctable)
left join (from _store.drawn_votes where kind = 'vote') using (bench, judge)
where list_contains($benches::varchar[], bench)
group by all
order by all;
