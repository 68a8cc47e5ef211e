-- Grain: one row per (bench, judge, model), for grades by StructFlowBench's own checklists.
-- csr     the mean over turns of the share of checks met, which is `score` in scores
-- isr     the share of turns with every check met
-- wcsr    as csr, where a check on the dialogue's structure weighs 2 and any other 1
-- drfr    the share of all checks met
-- graded  turns with a grade, of `expected`. One that has none counts in no figure
-- checks  those of the graded turns
-- ci_low, ci_high  a 95% interval for csr, clustered by dialogue
create or replace view structflow as
with marked as (
    select
        bench, judge, model, status,
        from_json(details, '[{"criterion": "varchar", "met": "boolean"}]') as marks,
        from_json(meta -> 'checklist', '[["varchar"]]')[turn] as checklist,
        [
            if(kind in ('follow-up', 'refinement', 'expansion', 'summary', 'recall'), 2, 1)
            for kind in from_json(meta -> 'check_types', '[["varchar"]]')[turn]
        ] as weights,
        -- As in scores, a dialogue weighs the same however many samples it has.
        1 / max(sample) over (partition by bench, judge, model, question_key) as share
    from _store.bench_results
    join (select bench_id, question_key, meta from _store.bench_questions)
        using (bench_id, question_key)
    semi join (
        select id as bench_id from _store.definitions
        where kind = 'bench' and (definition ->> '$.source') = 'structflow'
    ) using (bench_id)
    where judge_id <> 0 and opponent_id = 0 and not is_history
),
turns as (
    select *, [mark.met::integer for mark in marks] as met
    from marked
    where status = 'ok' and [mark.criterion for mark in marks] = checklist
),
figures as (
    select
        bench, judge, model,
        weighted_avg(list_min(met), share) as isr,
        weighted_avg(list_sum([met[n] * weights[n] for n in range(1, len(met) + 1)]) / list_sum(weights), share)
            as wcsr,
        sum(list_sum(met) * share) / sum(len(met) * share) as drfr,
        sum(len(met))::bigint as checks
    from turns
    group by bench, judge, model
)
select model, score as csr, isr, wcsr, drfr, judge, bench, graded, expected, checks, ci_low, ci_high
from figures
join _store.score_stats using (bench, judge, model)
where run_id = 0 and slice = 'all';
