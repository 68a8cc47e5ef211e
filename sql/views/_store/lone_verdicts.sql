-- Grain: that of scoped_results, for the matches that are played in one order. Each is here twice,
-- once from each side, whether its verdict is usable or not.
-- points, chance  what the verdict gives model_id
create or replace view _store.lone_verdicts as
with verdicts as (
    select
        question_key, turn, judge_id, model_id, opponent_id, sample, model_sample, opponent_sample,
        choice, probability, weight
    from _store.results
    semi join _store.one_order_judges using (judge_id)
    where opponent_id <> 0
    -- A merge can bring in the other order. Which one counts must not depend on what it says.
    qualify row_number() over (
        partition by
            question_key, turn, judge_id, sample,
            least(model_id, opponent_id), greatest(model_id, opponent_id)
        order by choice is null, (model_id < opponent_id) = (question_key % 2 = turn % 2)
    ) = 1
),
sides as (
    select
        question_key, turn, judge_id, sample, weight,
        if(is_first, model_id, opponent_id) as model_id,
        if(is_first, verdicts.opponent_id, verdicts.model_id) as opponent_id,
        if(is_first, model_sample, opponent_sample) as model_sample,
        if(is_first, verdicts.opponent_sample, verdicts.model_sample) as opponent_sample,
        if(choice = 'tie', 0.5, ((choice = 'first') = is_first)::int)::double as points,
        if(is_first, probability, 1 - probability) as chance
    from verdicts, (values (true), (false)) as places(is_first)
)
select
    sides.*, models_of, run_id, bench_id, bench.label as bench, judge.label as judge, model,
    is_history
from sides
join _store.entrants using (model_id)
join _store.scopes using (run_id, question_key)
join _store.labels as bench on bench.id = bench_id
join _store.labels as judge on judge.id = judge_id;
