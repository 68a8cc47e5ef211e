-- Grain: one row per match, and one per vote, under each bench that has its question.
-- A vote is on the first sample of both models.
-- A rater is a judge (voter_group is then empty) or a group of voters (judge_id is then 0).
-- points            model's, which sorts before opponent: 1, 0.5 or 0
-- weighted, weight  what a rating counts: on a weighted bench, each verdict by its weight. The
--                   samples of a match share one match's weight
-- is_history        either side is an earlier measurement
create or replace view _store.contests as
with either_way as (
    select
        bench_id, question_key, turn, judge_id, '' as voter_group, model_id, opponent_id, points,
        weighted / 2 as weighted, weight / 2 as weight, share, model_sample, opponent_sample
    from _store.outcomes
    where models_of = 0
    union all
    select
        bench_id, question_key, turn, 0, _voter_group(voter), model_id, opponent_id,
        points, points, 1, 1, 1, 1
    from (
        select *, case choice when 'first' then 1 when 'tie' then 0.5 else 0 end::double as points
        from _store.votes
        union all by name
        select
            question_key, turn, voter, opponent_id as model_id, model_id as opponent_id,
            case choice when 'second' then 1 when 'tie' then 0.5 else 0 end::double as points
        from _store.votes
    )
    join _store.bench_questions using (question_key)
)
select
    bench_id, question_key, turn, judge_id, voter_group, model_id, opponent_id, points,
    share * if(methods.weighted, either_way.weighted, points) as weighted,
    share * if(methods.weighted, weight, 1) as weight,
    share, model_sample, opponent_sample, model.is_earlier or opponent.is_earlier as is_history
from either_way
join _store.methods as methods using (bench_id)
join _store.labels as model on model.id = model_id
join _store.labels as opponent on opponent.id = opponent_id
where model.sort_key < opponent.sort_key;
