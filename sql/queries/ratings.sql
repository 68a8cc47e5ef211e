-- name: raters
-- Each judge and group of voters that can be rated on these benches, with the fields of Rater.
from _store.evidence where list_contains($benches::int[], bench_id) order by all;

-- name: with_style_control
-- The raters that have a stored fit with style control.
select bench_id, judge_id, voter_group from _store.ratings where style_control;

-- name: stored
-- A rater's stored ratings, with the fields of Rating. There are none if the fit is stale.
select * exclude (bench_id, judge_id, voter_group, style_control, evidence)
from _store.ratings
where bench_id = $bench_id and judge_id = $judge_id and voter_group = $voter_group
    and style_control = $style_control and evidence = $evidence;

-- name: unselected_contest
-- One of the rater's matches or votes that lies outside the selection, if there is any.
from _store.contests
where bench_id = $bench and judge_id = $judge_id and voter_group = $voter_group
    and not _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
limit 1;

-- name: contests
-- The rater's selected matches or votes. The order is fixed, so that the bootstrap is repeatable.
select question_key, turn, model_id, opponent_id, points, weighted, weight::double as weight
from _store.contests
where bench_id = $bench and judge_id = $judge_id and voter_group = $voter_group
    and _store.is_selected(question_key, model_id, opponent_id, $questions, $models)
order by all;
