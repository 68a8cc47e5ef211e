"""The state of an adaptive tournament, as arrays. No I/O.

A slot is one turn of one question. Slots, questions and models are numbered from 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

# This keeps the strength finite for a model that has won or lost everything so far.
_RIDGE = 0.5
_LAST_STEP, _MOST_STEPS = 1e-6, 100


@dataclass(frozen=True)
class TournamentState:
    """The answers and matches that a tournament has so far."""

    question: Ints
    """This is the question of each slot."""
    answered: Bools
    """This says, by slot and model, whether the answer is stored."""
    matches: Ints
    """There is a row for each match that was begun: its slot, the lower model and the higher."""
    points: Floats
    """These are the lower model's points, or NaN where the match gave no outcome."""

    @property
    def slots(self) -> int:
        return len(self.question)

    @property
    def models(self) -> int:
        return int(self.answered.shape[1])

    @property
    def all_pairs(self) -> int:
        return self.slots * self.models * (self.models - 1) // 2

    @cached_property
    def met(self) -> Ints:
        """The matches begun, by model and opponent."""
        return self.by_pair(self.matches)

    @cached_property
    def played(self) -> Ints:
        counts: Ints = self.met.sum(axis=1)
        return counts

    @cached_property
    def strengths(self) -> Floats:
        """Rough Bradley-Terry strengths in logits. They exist even before the first match."""
        return self.shrunk_strengths(_RIDGE)

    def shrunk_strengths(self, ridge: float) -> Floats:
        matches, points = self.outcomes()
        _, one, other = matches.T
        games, won = self.by_pair(matches), self._by_model(one, other, points, 1 - points)
        strengths = np.zeros(self.models)
        for _ in range(_MOST_STEPS):
            chance = chances(strengths)
            spread = games * chance * chance.T
            slope = won - (games * chance).sum(axis=1) - ridge * strengths
            step = np.linalg.solve(np.diag(spread.sum(axis=1) + ridge) - spread, slope)
            strengths += step / max(1, abs(step).max())
            if abs(step).max() < _LAST_STEP:
                break
        # Rounding ensures that the last digits of another machine's arithmetic decide nothing.
        return np.round(strengths, 4)

    def outcomes(self) -> tuple[Ints, Floats]:
        known = ~np.isnan(self.points)
        return self.matches[known], self.points[known]

    def by_pair(self, matches: Ints) -> Ints:
        codes = matches[:, 1] * self.models + matches[:, 2]
        upper = np.bincount(codes, minlength=self.models**2).reshape(self.models, self.models)
        return upper + upper.T

    def information(self, counts: Ints) -> Floats:
        """Return each model's Fisher information from so many matches with each opponent."""
        chance = chances(self.strengths)
        information: Floats = (counts * chance * chance.T).sum(axis=1) + _RIDGE
        return information

    def rank_uncertainty(self) -> Floats:
        """Return how easily each model could still change places with another, from 0 to 1."""
        variance = 1 / self.information(self.met)
        gaps = (self.strengths[:, None] - self.strengths) ** 2 / (variance[:, None] + variance)
        rivals = np.exp(-gaps / 2).sum(axis=1) - 1
        uncertainty: Floats = np.round(1 - np.exp(-rivals), 4)
        return uncertainty

    def reducible_variance(self) -> Floats:
        """Return the share of each rating's variance that more matches on these questions can cut.

        The rest comes from a model's luck with a question, which all its matches there share.
        """
        matches, points = self.outcomes()
        slot, one, other = matches.T
        residual = points - chances(self.strengths)[one, other]
        cells, cell = np.unique(
            np.tile(self.question[slot], 2) * self.models + np.concatenate([one, other]),
            return_inverse=True,
        )
        by_question = np.bincount(cell, np.concatenate([residual, -residual]))
        together = np.bincount(cells % self.models, by_question**2, self.models)
        apart = self._by_model(one, other, residual**2, residual**2) + 1e-9
        return apart / np.maximum(apart, together)

    def _by_model(self, one: Ints, other: Ints, ones: Floats, others: Floats) -> Floats:
        sums = np.bincount(one, ones, self.models) + np.bincount(other, others, self.models)
        return sums.astype(np.float64)


def chances(strengths: Floats) -> Floats:
    """Return the chance that each row's model beats each column's."""
    odds_against: Floats = np.exp(strengths - strengths[:, None])
    return 1 / (1 + odds_against)
