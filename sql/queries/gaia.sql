-- name: answers
-- A submission holds one answer to a task, so this is the first sample.
select model, question_id, text from answers
where bench = $bench and status = 'ok' and sample = 1
order by model, question_id
