-- Grain: one row per (bench, vote_key): each vote, also where a voter gave several on one pair.
-- voter_group     the voter's name less its number: expert_3 is in the group expert
-- position_order  ab where model_a was shown first, else ba
-- winner          model_a, model_b or tie, whatever the order
-- written         the winner as its file spelled it, such as 'tie (bothbad)'
-- drawn           how its pair was chosen: random, disputed or unknown
-- voter           who voted, or 'anonymous'
-- vote_key        the vote's own id
create or replace view votes as
with named as (
    select
        stored.*, question_id, category,
        bench.label as bench, model.label as model, opponent.label as opponent,
        model.sort_key < opponent.sort_key as model_sorts_first
    from _store.votes as stored
    join _store.bench_questions using (question_key)
    join _store.questions using (question_key)
    join _store.labels as bench on bench.id = bench_id
    join _store.labels as model on model.id = model_id
    join _store.labels as opponent on opponent.id = opponent_id
)
select
    bench, voter, _voter_group(voter) as voter_group,
    case when model_sorts_first then model else opponent end as model_a,
    case when model_sorts_first then opponent else model end as model_b,
    question_id, turn,
    case when model_sorts_first then 'ab' else 'ba' end as position_order,
    case
        when choice = 'tie' then 'tie'
        when (choice = 'first') = model_sorts_first then 'model_a'
        else 'model_b'
    end as winner,
    written, category, vote_key, drawn
from named;
