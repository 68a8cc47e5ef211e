-- Grain: one row per (pool, pool_id) and row of lineups: the sets of pairings that win rates are
-- taken over. Outside its own runs, an earlier measurement is in none, on either side.
-- pool  all: every opponent; current: current versions; rival: the one opponent pool_id
create or replace view _store.pools as
select pool, if(pool = 'rival', opponent_id, 0) as pool_id, lineups.* exclude (is_history)
from _store.lineups as lineups
join _store.labels as own on own.id = model_id
join _store.labels as other on other.id = opponent_id
cross join (values ('all'), ('current'), ('rival')) as kinds(pool)
where opponent_id <> 0 and (pool <> 'current' or (own.is_current and other.is_current))
    and not is_history and (models_of <> 0 or not other.is_earlier)
    and bench_id not in (select bench_id from _store.methods where one_order);
