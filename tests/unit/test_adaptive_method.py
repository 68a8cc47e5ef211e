"""Adaptive pairing, on tables of outcomes."""

import numpy as np
import pytest
from benchmarks import tournaments
from benchmarks.tournaments import adaptive, all_pairs, fit, simulated


@pytest.mark.parametrize(
    ("models", "questions", "share", "count"),
    [(2, 1, 1, 1), (2, 100_000, 0.001, 100), (200, 1, 0.01, 199), (6, 4, 1, 60), (8, 1, 0.15, 4)],
)
def test_every_model_plays_at_any_size(models, questions, share, count):
    outcomes = simulated(np.linspace(0, 3, models), questions, 0)
    matches = np.vstack(rounds := adaptive(outcomes, share, 0))
    assert (len(np.unique(matches, axis=0)), len(matches)) == (count, count)
    assert len(rounds) <= 10
    assert len(np.unique(matches[:, 1:])) == models
    met = np.eye(models)
    met[matches[:, 1], matches[:, 2]] = met[matches[:, 2], matches[:, 1]] = 1
    assert np.linalg.matrix_power(met, models).all() == (count >= models - 1)


def test_a_new_model_gets_the_matches_that_it_adds_to_the_share():
    outcomes = simulated(np.append(np.linspace(0, 3, 11), 2.5), 80, 0)
    stored = np.vstack(adaptive(outcomes[:, :11, :11], 0.2, 0))
    added = np.vstack(rounds := adaptive(outcomes, 0.2, 0, stored=stored))
    assert (len(added), {*added[:, 2]}) == (176, {11})
    assert len(rounds) <= 5


def test_a_width_out_of_reach_stops_near_the_floor():
    outcomes = simulated(np.linspace(0, 2, 14), 40, 0)
    matches, every = np.vstack(adaptive(outcomes, None, 0, width=5)), all_pairs(outcomes)
    assert len(matches) < 0.7 * len(every)
    reached, floor = (tournaments.widths(outcomes, each).max() for each in (matches, every))
    assert reached < 1.2 * floor


def test_36_models_are_ranked_from_a_tenth_of_their_matches():
    outcomes = simulated(qualities := 0.15 * np.arange(36), 160, 0)
    rating = fit(outcomes, np.vstack(adaptive(outcomes, 0.1, 0)), rounds=1).rating
    assert np.corrcoef(rating.argsort().argsort(), qualities)[0, 1] >= 0.985
