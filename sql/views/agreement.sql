-- Grain: one row per (bench, rater_a, rater_b, turn, ties).
-- rater_a, rater_b       a judge's matches, its grades as 'NAME (grades)', or a group of voters,
--                        which is also compared with itself
-- ties                   whether ties count; if not, a comparison is dropped where either side is one
-- agree, total           the comparisons on the same question, turn and pair of models
-- ci_low, ci_high        the 95% interval of agreement, clustered by question
-- kappa_low, kappa_high  that of kappa
-- kind_a, kind_b         what each rater gave: 'verdicts', 'verdicts in one order', 'grades' or 'votes'
-- same_rubric            false for two judges that were asked different things, whose agreement says
--                        nothing of either. `audit agreement` leaves those out
-- agreement              agree as a share of total
-- kappa                  the agreement beyond chance, where 1 is perfect and 0 is chance
create or replace view agreement as
select
    bench, rater_a, rater_b, turn, ties, agree, total, agreement, kappa,
    ci_low, ci_high, kappa_low, kappa_high, questions, kind_a, kind_b, same_rubric
from _store.agreement_stats
where turn is not null;
