-- Grain: one row per (bench, rater_a, rater_b, turn, ties).
-- rater_a, rater_b  a judge's matches, its grades as 'NAME (grades)', or a group of voters, which
--                   is also compared with itself
-- ties              whether ties count; if not, a comparison is dropped where either side is one
-- agree, total      the comparisons on the same question, turn and pair of models
create or replace view agreement as
select bench, rater_a, rater_b, turn, ties, agree, total, agreement, kappa
from _store.agreement_stats
where turn is not null;
