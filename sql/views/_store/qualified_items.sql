-- Grain: one row per (judge_id, set_name, question_key): a labelled pair or grade of the set as it
-- was last read, once every call for it has a reply. `qualify` stores a set as a bench of its own.
-- credit      from 0 to 1, by the set's own metric; a reply that is unread earns nothing
-- cluster     items that ask the same question share it
-- consistent  both orders gave one verdict; NULL for a grade
-- leaning     1 or -1 if the two lean to the answer shown first or second, as in `position_bias`
create or replace view _store.qualified_items as
with items as (
    select
        question_key, name[length('(probe) qualify ') + 1:] as set_name, category as subset,
        hash(turns, context, history) as cluster, listed.meta ->> '$."(label)"' as truth,
        (definition -> '$.defaults.scale')::double[] as usual_scale,
        count(*) over (partition by bench_id) as in_set,
        count(*) over (partition by bench_id, category) as in_subset
    from _store.definitions
    join _store.bench_questions as listed on bench_id = id
    join _store.questions using (question_key)
    where kind = 'bench' and is_current and starts_with(name, '(probe) qualify ')
),
replied as (
    select
        items.*, judge_id, status, score, choice, call_id,
        case
            when choice = 'tie' then 'tie'
            when (choice = 'first') = starts_with(name, '(probe) answer A') then 'A'
            when choice is not null then 'B'
        end as winner
    from items
    join _store.results using (question_key)
    join _store.definitions on id = model_id
    where judge_id <> 0 and status <> 'failed'
    -- An edited file's answers come under new names, so an unchanged item has its results twice.
    qualify model_id = max(model_id) over (
        partition by question_key, judge_id, starts_with(name, '(probe) answer A')
    )
),
marked as (
    select
        replied.*, truth in ('A', 'B', 'tie') as is_pair,
        coalesce((definition ->> '$.scale')::json::double[], usual_scale) as scale,
        case
            when is_pair then winner = truth
            when truth in ('pass', 'fail')
                then (score >= (definition ->> '$.pass_mark')::double) = (truth = 'pass')
            else abs(score - try_cast(truth as double)) <= (scale[2] - scale[1]) / 9 + 1e-9
        end as is_right,
        -- Two items may share a call.
        bill / count(*) over (partition by set_name, judge_id, call_id) as cost_usd
    from replied
    join _store.definitions on id = judge_id
    left join (
        select call_id, if(count(cost_usd) = count(*), fsum(cost_usd), null) as bill
        from _store.replies semi join replied using (call_id)
        group by call_id
    ) using (call_id)
)
select
    judge_id, set_name, subset, question_key, cluster, in_set, in_subset,
    count(*) as replies,
    count(*) filter (where status <> 'ok') as unread_replies,
    count(*) filter (where is_right) as right_replies,
    if(
        set_name = 'judgebench',
        (right_replies > count(*) filter (where not is_right and winner <> 'tie'))::double,
        right_replies / replies
    ) as credit,
    case
        when not is_pair then null
        when unread_replies = 2 then set_name = 'llmbar'  -- As its authors count.
        else unread_replies = 0 and min(winner) = max(winner)
    end as consistent,
    case when count(choice) = 2 then
        sign(sum(case choice when 'first' then 1 when 'second' then -1 else 0 end))
    end as leaning,
    if(count(cost_usd) = count(*), fsum(cost_usd), null) as cost_usd
from marked
group by judge_id, set_name, subset, question_key, cluster, in_set, in_subset, is_pair
having count(*) = 1 + is_pair::int;
