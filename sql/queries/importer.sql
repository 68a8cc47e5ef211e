-- name: votes
-- Every stored vote, with the fields of a VoteRecord.
from _store.votes;

-- name: models_with_answers
select distinct model_id from _store.results where judge_id = 0
