-- Grain: one row per (bench, judge, model), for judges with a pass mark.
-- passed           grades at or above the mark, of those `graded`
-- expected         the grades that runs asked for. One that is missing neither passes nor fails
-- pass_rate        the share that passed. A question weighs the same however many samples it has
-- ci_low, ci_high  a 95% interval, from `se`, which is clustered by question
create or replace view pass_rates as
with whole as (
    select *, '' as part from _store.passes
    where run_id = 0 and model_id not in (select id from _store.names where is_earlier)
)
select bench, judge, model, passed, graded, expected, pass_rate, se, ci_low, ci_high, questions
from _pass_rates('whole');
