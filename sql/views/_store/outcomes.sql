-- Grain: one row per row of scoped_results that is half of a match, so each match is here twice,
-- once from each side. A match exists once both orders are ok.
-- points    1 for a win, which both orders must give; 0 for a loss; else 0.5
-- weighted  the two verdicts' points, each by its weight
create or replace view _store.outcomes as
with orders as (
    select
        shown_first.question_key, shown_first.turn, shown_first.judge_id,
        shown_first.model_id, shown_first.opponent_id,
        models_of, run_id, bench_id, bench, judge, model,
        case shown_first.choice when 'first' then 1 when 'tie' then 0.5 else 0 end::double as one,
        case shown_second.choice when 'second' then 1 when 'tie' then 0.5 else 0 end::double as two,
        shown_first.weight as weight_one,
        shown_second.weight as weight_two
    from _store.scoped_results as shown_first
    join _store.results as shown_second
        on shown_second.question_key = shown_first.question_key
        and shown_second.turn = shown_first.turn
        and shown_second.judge_id = shown_first.judge_id
        and shown_second.model_id = shown_first.opponent_id
        and shown_second.opponent_id = shown_first.model_id
    where shown_first.choice is not null and shown_second.choice is not null
)
select
    models_of, run_id, bench_id, question_key, turn, judge_id, model_id, opponent_id,
    bench, judge, model,
    case when one = two then one else 0.5 end as points,
    one = two as consistent,
    one * weight_one + two * weight_two as weighted,
    weight_one + weight_two as weight
from orders;
