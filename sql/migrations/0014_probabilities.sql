-- For a verdict under `output: logprobs`, the judge's probability that the answer shown first is
-- better, with half of that of a tie.
alter table _store.results add column probability double;
