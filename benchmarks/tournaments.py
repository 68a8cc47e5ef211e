"""Tournaments played from a table of outcomes, through the code that decides real ones."""

import csv
import gzip
from pathlib import Path

import numpy as np

from mtjudge.analysis.ratings import bradley_terry
from mtjudge.planning.adaptive.round_size import Target, choose
from mtjudge.planning.adaptive.state import Floats, Ints, TournamentState

Outcomes = Floats
"""A model's points by question, model and opponent. NaN where the judge gave none."""

NO_MATCHES: Ints = np.empty((0, 3), np.intp)


def recorded(path: Path) -> Outcomes:
    """Read a file of verdicts. If it has one order of every match, that stands for the match."""
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        questions, first, second, winners = zip(*list(csv.reader(lines))[1:], strict=True)
    question = np.unique(questions, return_inverse=True)[1]
    one, other = np.unique([first, second], return_inverse=True)[1].reshape(2, -1)
    models = max(one.max(), other.max()) + 1
    shown = np.full((question.max() + 1, models, models), np.nan)
    shown[question, one, other] = [{"first": 1, "tie": 0.5, "second": 0}[w] for w in winners]
    both = _both_orders(shown)
    return np.fmax(shown, 1 - shown.transpose(0, 2, 1)) if np.isnan(both).all() else both


def simulated(qualities: Floats, questions: int, seed: int) -> Outcomes:
    """Draw answers of varying quality, for a noisy judge that favours the first and calls ties."""
    rng = np.random.default_rng(seed)
    answers = rng.normal(qualities, 1.2, (questions, len(qualities)))
    lead = rng.normal(answers[:, :, None] - answers[:, None] + 0.3, 0.6)
    return _both_orders(0.5 + 0.5 * np.sign(lead) * (abs(lead) > 0.3))


def _both_orders(shown: Floats) -> Outcomes:
    swapped = 1 - shown.transpose(0, 2, 1)
    return np.where(np.isnan(shown + swapped), np.nan, np.where(shown == swapped, shown, 0.5))


def all_pairs(outcomes: Outcomes) -> Ints:
    return np.argwhere(np.triu(np.ones(outcomes.shape), 1))


def uniform(outcomes: Outcomes, count: int, seed: int) -> Ints:
    return np.random.default_rng(seed).choice(all_pairs(outcomes), count, replace=False)


def adaptive(
    outcomes: Outcomes,
    share: float | None,
    seed: int,
    width: float | None = None,
    stored: Ints = NO_MATCHES,
) -> list[Ints]:
    """Return each round's matches, chosen from the outcomes of the earlier ones alone."""
    rounds: list[Ints] = []
    answered = np.ones(outcomes.shape[:2], np.bool_)
    while True:
        matches = np.vstack([stored, *rounds])
        state = TournamentState(
            np.arange(len(outcomes)), answered, matches, outcomes[tuple(matches.T)]
        )
        target = Target(width, widths(outcomes, matches)) if width else None
        if not len(picks := choose(state, share, seed, target)):
            return rounds
        rounds.append(picks)


def fit(outcomes: Outcomes, matches: Ints, rounds: int = bradley_terry.ROUNDS) -> bradley_terry.Fit:
    points = outcomes[tuple(matches.T)]
    known = ~np.isnan(points)
    slot, one, other = matches[known].T
    question = np.unique(slot, return_inverse=True)[1]
    contests = one, other, question, points[known], np.ones(len(slot)), np.empty((0, 0))
    return bradley_terry.fit(bradley_terry.Contests(*contests), rounds)


def widths(outcomes: Outcomes, matches: Ints) -> Floats:
    """Return each rating's interval width: infinite for the last models, if yet to play."""
    found = np.full(outcomes.shape[1], np.inf)
    if len(matches):
        fitted = fit(outcomes, matches)
        found[: len(fitted.low)] = fitted.high - fitted.low
    return found
