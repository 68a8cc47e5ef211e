-- Grain: one row per (judge, set_name, subset): how often a judge matched the labels in `qualify`.
-- subset      `all` is the headline; LLMBar's `adversarial` is the mean of its four hard subsets
-- accuracy    by the set's own metric; a reply that is unread counts as not right
-- consistent  the share of pairs with one verdict in both orders; NULL for labelled grades
-- unread      the share of replies that held no verdict or grade
-- cost_usd    of the calls that the row rests on; NULL if any has no price
-- judged      the pairs or grades that have all their replies, of `expected`
-- set_name    the set of labelled pairs or grades
-- replies     the judge's replies that the row rests on
-- unread_replies  those of them that held no verdict or grade
create or replace view qualifications as
with items as (from _store.qualified_items),
per_subset as (
    select
        judge_id, set_name, subset, in_set, in_subset, sum(consistent::int) as agreed,
        count(*) as own, sum(replies) as replied, sum(unread_replies) as not_read,
        if(count(cost_usd) = count(*), fsum(cost_usd), null) as bill
    from items
    group by judge_id, set_name, subset, in_set, in_subset
),
counts as (
    select
        judge_id, set_name, part as subset,
        if(part = 'adversarial', avg(agreed / own), sum(agreed) / sum(own)) as consistent,
        sum(replied)::bigint as replies, sum(not_read)::bigint as unread_replies,
        if(count(bill) = count(*), fsum(bill), null) as cost_usd,
        if(part = 'all', max(in_set), sum(in_subset))::bigint as expected
    from (
        select *, unnest(_qualified_in(set_name, subset, in_set = in_subset)) as part
        from per_subset
    )
    group by judge_id, set_name, part
)
select
    label as judge, set_name, subset, mean as accuracy, ci_low, ci_high, consistent,
    unread_replies / replies as unread, cost_usd, se, judged, expected, questions, replies,
    unread_replies
from _qualified_means('items', 0)
join counts using (judge_id, set_name, subset)
join _store.labels on id = judge_id;
