-- Grain: one row per (bench, judge, model, k), for judges with a pass mark and k up to the samples.
-- pass_rate        pass^k: the chance that k samples of a question all pass. A sample passes if all
--                  its turns do, and is left out if one has no grade
-- ci_low, ci_high  a 95% interval
-- questions        those with k or more samples graded, of the `expected` that were to have them
-- k                the number of samples that must all pass
create or replace view pass_k as
select bench, judge, model, k, pass_rate, ci_low, ci_high, questions, expected
from _store.pass_k_stats
where run_id = 0 and model_id not in (select id from _store.names where is_earlier);
