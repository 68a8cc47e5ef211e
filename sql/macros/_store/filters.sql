-- Conditions on results, which the queries share.

-- Whether a result is among some questions and models. In a verdict, both models must be.
create or replace macro _store.is_selected(question_key, model_id, opponent_id, questions, models) as
question_key in (select unnest(questions::bigint[]))
and list_contains(models::int[], model_id)
-- With an `or` for the 0, DuckDB would walk the whole list for each row.
and list_contains(list_prepend(0, models::int[]), opponent_id);

-- Whether a judge's result is of one kind: 'grades', or else matches.
create or replace macro _store.is_kind(opponent_id, kind) as
if(kind = 'grades', opponent_id = 0, opponent_id <> 0);
