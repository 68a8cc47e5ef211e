-- Grain: one row per (bench, judge) and vote, skip or unfilled ballot on one of that judge's matches.
-- kind      vote, skip, or unfilled for a row of a sheet that nobody has answered
-- standing  random, disputed or unknown, or outgrown if the judge has matches that its draw lacked.
--           A draw from more than the judge's matches is still uniform over them.
-- points    low_id's: 1, 0.5 or 0
create or replace view _store.drawn_votes as
with answered as (
    select *, 'vote' as kind from _store.votes where not _is_model_voter(voter)
    union all by name
    select *, 'skip' as kind from _store.skips anti join _store.votes using (vote_key)
),
shown as (
    select *, least(model_id, opponent_id) as low_id, greatest(model_id, opponent_id) as high_id
    from (
        from answered
        union all by name
        select *, 'unfilled' as kind, 'random' as drawn
        from _store.ballots
        anti join answered using (population_key, question_key, turn, model_id, opponent_id)
    )
),
matches as materialized (from _store.correctable),
members as (
    select
        population_key, unnest(question_keys) as question_key, turn,
        least(model_id, opponent_id) as low_id, greatest(model_id, opponent_id) as high_id
    from _store.populations
),
whole as (
    from (
        select bench, judge, population_key, count(*) as n
        from matches join members using (question_key, turn, low_id, high_id)
        group by all
    )
    semi join (select bench, judge, count(*) as n from matches group by all) using (bench, judge, n)
)
select
    bench, judge, question_key, turn, low_id, high_id, kind,
    if(drawn = 'random' and whole.n is null, 'outgrown', drawn) as standing,
    if(choice = 'tie', 0.5, ((choice = 'first') = (model_id < opponent_id))::int)::double as points
from shown
join matches using (question_key, turn, low_id, high_id)
left join whole using (bench, judge, population_key);
