-- Grain: one row per (bench, judge, model, opponent, question_id, turn, sample): the file that each
-- imported answer, grade or verdict came from. Votes are in imported_votes.
-- judge     NULL for an answer
-- model     the model that answered or was graded; in a verdict, the one that was shown first
-- opponent  the model that was shown second; NULL but in a verdict
-- file      the path, as the import was given it
-- line      the line or row in the file; in a log of Inspect's, the sample's place
-- sha256    of the file's bytes, as `sha256sum` prints it; NULL if the import did not record it
create or replace view imported_results as
select bench, judge, model, opponent, question_id, turn, sample, file, line, sha256
from _store.bench_results
join _store.sources using (question_key, turn, judge_id, model_id, opponent_id, sample)
-- A run may have replaced a failure that was imported.
where call_id is null;
