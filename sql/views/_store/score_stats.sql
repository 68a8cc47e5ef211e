-- Grain: that of measured_scores. Over the whole database, each version is its latest measurement.
create or replace view _store.score_stats as
select * exclude (is_history) from _store.measured_scores where not is_history;
