-- Grain: one row per (bench, vote_key): the file that each imported vote came from.
-- vote_key  the vote's own id, as in votes
-- voter     who voted, or 'anonymous'
-- file      the path, as the import was given it
-- line      the line or row in the file
-- sha256    of the file's bytes, as `sha256sum` prints it
create or replace view imported_votes as
select bench, vote_key, votes.voter, file, line, sha256
from votes
join _store.votes as stored using (vote_key)
where file is not null;
