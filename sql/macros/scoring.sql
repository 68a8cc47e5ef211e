-- How grades become a bench's score. The views and every paired difference are made of these.

-- Aggregates over the turns of one question, of which `turns` are asked: what the question adds to
-- a mean, and how many values that is. That is all its grades or, by worst turn, the lowest alone.
-- By worst turn it adds nothing while a turn is missing, since that may be the worst.
create or replace macro _question_total(score, turns, by_worst_turn) as case
    when not by_worst_turn then sum(score)
    when count(score) = turns then min(score)
end;

create or replace macro _question_n(score, turns, by_worst_turn) as
if(by_worst_turn, (count(score) = turns)::bigint, count(score));

-- A score is the mean of its strata's means. There are several only by worst turn.
create or replace macro _stratum(category, by_worst_turn) as if(by_worst_turn, category, '');

-- Aggregates over one row for each stratum: the standard error of the mean of their means.
-- A stratum of one question has no error of its own; the strata's spread then stands in.
create or replace macro _stratified_se(mean, se) as case
    when count(se) = count(mean) then sqrt(sum(se * se)) / count(mean)
    else stddev_samp(mean) / sqrt(count(mean))
end;
