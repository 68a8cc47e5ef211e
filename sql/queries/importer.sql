-- name: votes
-- Every stored vote, with the fields of a VoteRecord.
from _store.votes
