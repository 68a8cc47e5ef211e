-- Grain: one row per (bench, judge, question_key, turn, low_id, high_id): the matches among current
-- models, which votes can correct. A model whose verdicts were imported as votes is a judge here.
-- low_id, high_id  the two models, in the order of their ids
-- credit           low_id's, as a win rate counts it, over the samples of the match
create or replace view _store.correctable as
with said as (
    select
        bench, judge, question_key, turn, model_id as low_id, opponent_id as high_id,
        avg(credit) as credit
    from _store.outcomes
    where models_of = 0 and model_id < opponent_id and bench is not null
    group by all
    union all
    select
        label, _voter_group(voter) || ' (votes)', question_key, turn,
        least(model_id, opponent_id), greatest(model_id, opponent_id),
        avg(if(choice = 'tie', 0.5, ((choice = 'first') = (model_id < opponent_id))::int))
    from _store.votes
    join _store.bench_questions using (question_key)
    join _store.labels on id = bench_id
    where _is_model_voter(voter)
    group by all
)
from said
where low_id in (select id from _store.labels where is_current)
    and high_id in (select id from _store.labels where is_current);
