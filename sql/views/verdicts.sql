-- Grain: one row per (bench, judge, model_a, model_b, question_id, turn, sample, position_order).
-- position_order  ab where model_a was shown first, else ba
-- winner          model_a, model_b or tie, whatever the order
-- sample_a, sample_b  the answers that were shown: `sample`, unless a model has fewer
-- probability_a   with `output: logprobs`, the judge's probability that model_a is better, with half
--                 of that of a tie
-- weight          3 for a strong verdict, such as A>>B, and otherwise 1
-- text            the judge's whole reply, also where no verdict could be read from it
-- truncated       the judge's reply was cut off, or is not known to be whole
create or replace view verdicts as
select
    bench, judge, model_a, model_b, question_id, turn,
    case when model_sorts_first then 'ab' else 'ba' end as position_order,
    status,
    case
        when choice = 'tie' then 'tie'
        when (choice = 'first') = model_sorts_first then 'model_a'
        when choice is not null then 'model_b'
    end as winner,
    weight, reply as text, call_id, attempt, category, truncated, cause, message,
    sample, sample_a, sample_b,
    if(model_sorts_first, probability, 1 - probability) as probability_a
from _store.judgments
where opponent_id <> 0;
