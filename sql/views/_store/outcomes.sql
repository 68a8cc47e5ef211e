-- Grain: one row per row of scoped_results that is half of a match, so each match is here twice,
-- once from each side. A match exists once both orders are ok, or with `orders: one` its one
-- verdict, which then stands for both.
-- points    1 for a win, which both orders must give; 0 for a loss; else 0.5
-- credit    what a win rate counts: the mean of the verdicts' probabilities, or else points
-- weighted  the two verdicts' points, each by its weight
-- share     what it counts for among the samples of its match
create or replace view _store.outcomes as
with orders as (
    select
        shown_first.question_key, shown_first.turn, shown_first.judge_id,
        shown_first.model_id, shown_first.opponent_id,
        shown_first.sample, shown_first.model_sample, shown_first.opponent_sample,
        models_of, run_id, bench_id, bench, judge, model,
        case shown_first.choice when 'first' then 1 when 'tie' then 0.5 else 0 end::double as one,
        case shown_second.choice when 'second' then 1 when 'tie' then 0.5 else 0 end::double as two,
        shown_first.probability as chance_one,
        1 - shown_second.probability as chance_two,
        shown_first.weight as weight_one,
        shown_second.weight as weight_two,
        'both' as played_in
    from _store.scoped_results as shown_first
    join _store.results as shown_second
        on shown_second.question_key = shown_first.question_key
        and shown_second.turn = shown_first.turn
        and shown_second.judge_id = shown_first.judge_id
        and shown_second.model_id = shown_first.opponent_id
        and shown_second.opponent_id = shown_first.model_id
        and shown_second.sample = shown_first.sample
    where shown_first.choice is not null and shown_second.choice is not null
        and bench_id not in (select bench_id from _store.methods where one_order)
        and (bench is null or shown_first.judge_id not in (from _store.one_order_judges))
    union all
    select
        question_key, turn, judge_id, model_id, opponent_id, sample, model_sample, opponent_sample,
        models_of, run_id, bench_id, bench, judge, model,
        points, points, chance, chance, weight, weight, 'one'
    from _store.lone_verdicts
    where points is not null and bench_id not in (select bench_id from _store.methods where one_order)
)
select
    models_of, run_id, bench_id, orders.question_key, turn, orders.judge_id, model_id, opponent_id,
    sample, model_sample, opponent_sample, bench, judge, model,
    1 / coalesce(samples, 1) as share,
    case when one = two then one else 0.5 end as points,
    coalesce((chance_one + chance_two) / 2, points) as credit,
    case when played_in = 'both' then one = two end as consistent,
    coalesce(chance_one, one) * weight_one + coalesce(chance_two, two) * weight_two as weighted,
    weight_one + weight_two as weight,
    played_in as orders
from orders
left join _store.repeats as repeats
    on repeats.question_key = orders.question_key and repeats.judge_id = orders.judge_id
    and lower_id = least(model_id, opponent_id) and higher_id = greatest(model_id, opponent_id);
