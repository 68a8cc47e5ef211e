-- Grain: one row per (bench_id, judge_id, model_id, baseline_id, question_key, sample): AlpacaEval's
-- verdicts, usable or not, from the side of the model that met the baseline.
-- y  the judge's probability that the model is better, or else 1, 0.5 or 0 by its choice
create or replace view _store.alpaca_verdicts as
with baselines as (
    select id from _store.definitions
    where kind = 'model' and coalesce(hashed_name, name) = 'gpt4_1106_preview'
),
sided as (
    select
        *, model_id in (from baselines) as baseline_first,
        coalesce(probability, case choice when 'first' then 1 when 'tie' then 0.5 when 'second' then 0 end)
            as first_wins
    from _store.results
    join _store.bench_questions using (question_key)
    semi join (from _store.definitions where (definition ->> '$.source') = 'alpaca-eval-2')
        on id = bench_id
    where opponent_id <> 0 and (model_id in (from baselines)) <> (opponent_id in (from baselines))
)
select
    bench_id, judge_id, question_key, sample, position, meta, baseline_first,
    if(baseline_first, opponent_id, model_id) as model_id,
    if(baseline_first, model_id, opponent_id) as baseline_id,
    if(baseline_first, 1 - first_wins, first_wins) as y,
    status = 'ok' and probability is null as read_by_token
from sided;
