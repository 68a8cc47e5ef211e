"""Bradley-Terry strengths on the Elo scale, with a bootstrap over whole questions. No I/O.

Many resamples are fitted at once: each is a column of the arrays below.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

ROUNDS = 1000
CENTRE, ELO_PER_LOGIT = 1000, 400 / math.log(10)
_FEW_QUESTIONS = 10
# A run makes the plain fit, within its own memory. Styles make each match a cell, and need more.
_CELLS_AT_ONCE, _CELLS_AT_ONCE_WITH_STYLES = 250_000, 2_000_000
# Keeps a style's weight finite where it alone explains every verdict.
_STYLE_RIDGE = 0.1
_LONGEST_STEP, _LAST_STEP, _MOST_STEPS = 1.5, 1e-3, 200


class Contests(NamedTuple):
    """Matches or votes among connected models. Models and questions are numbered from 0."""

    model: Ints
    opponent: Ints
    question: Ints
    points: Floats
    """These are the model's points, out of `weight`."""
    weight: Floats
    styles: Floats
    """There is a column for each feature of style: the model's value less the opponent's."""


class Fit(NamedTuple):
    rating: Floats
    low: Floats
    high: Floats
    resamples: Floats
    unbounded: Bools
    """The model has no finite best rating, so the one given rests on an added tie."""
    widened: Bools
    """The bootstrap was unreliable, so the likelihood's curvature widened the interval."""


def fit(contests: Contests, rounds: int = ROUNDS, seed: int = 0) -> Fit:
    problem = _Regression(contests)
    models, questions = problem.models, problem.questions
    whole = np.ones((questions, 1))
    best, unbounded = problem.solve(whole, np.zeros((problem.unknowns, 1)))
    most = _CELLS_AT_ONCE_WITH_STYLES if contests.styles.size else _CELLS_AT_ONCE
    at_once = max(1, most // max(problem.cells, models**2, questions))
    solved = [problem.solve(draws, best) for draws in _draws(questions, rounds, at_once, seed)]
    resamples = np.hstack([strengths[:models] for strengths, _ in solved])
    often_unbounded = np.hstack([each for _, each in solved]).mean(axis=1) > 0.025
    centre, tail = best[:models, 0], _tail(questions)
    low, high = np.quantile(resamples, [tail, 1 - tail], axis=1)
    widened = often_unbounded | (high - low < 1e-6) | (questions < _FEW_QUESTIONS)
    margin = widened * 1.96 * problem.errors_by_curvature(best)
    low, high = np.minimum(low, centre - margin), np.maximum(high, centre + margin)
    return Fit(_elo(centre), _elo(low), _elo(high), _elo(resamples), unbounded[:, 0], widened)


def _elo(strengths: Floats) -> Floats:
    # Rounding makes equal models equal to the last digit.
    return np.round(CENTRE + ELO_PER_LOGIT * strengths, 4)


def _tail(questions: int) -> float:
    """Return under 2.5%: plain percentiles are too narrow in small samples (Hesterberg, 2015)."""
    freedom = max(1, questions - 1)
    return float(special.ndtr(math.sqrt(questions / freedom) * special.stdtrit(freedom, 0.025)))


def _draws(questions: int, rounds: int, at_once: int, seed: int) -> Iterator[Floats]:
    """Yield how often each question is drawn in each resample."""
    rng = np.random.default_rng(seed)
    for start in range(0, rounds, at_once):
        drawn = rng.integers(questions, size=(min(at_once, rounds - start), questions))
        counts = [np.bincount(each, minlength=questions) for each in drawn]
        yield np.column_stack(counts).astype(np.float64)


class _Regression:
    """A logistic regression whose rows (cells) are the matches, then each pair's added tie."""

    def __init__(self, contests: Contests) -> None:
        model, opponent, question, points, weight, styles = contests
        self.models = int(max(model.max(), opponent.max())) + 1
        self.questions, self.unknowns = int(question.max()) + 1, self.models + styles.shape[1]
        codes, pair = np.unique(model * self.models + opponent, return_inverse=True)
        self._one, self._other = np.divmod(codes, self.models)

        def by_question(cell: Ints) -> tuple[sparse.csr_array, sparse.csr_array]:
            at = cell, question
            return sparse.csr_array((points, at)), sparse.csr_array((weight, at))

        # With no styles, all the matches of a pair are alike and make one cell.
        pairs = np.arange(len(codes))
        self._pairs = by_question(pair)
        self._cells = by_question(np.arange(len(pair))) if styles.size else self._pairs
        self._repeats = weight.sum() / self._pairs[1].nnz
        of_cell = np.concatenate([pair if styles.size else pairs, pairs])
        self.cells = len(of_cell)
        columns = np.tile(np.arange(self.models - 2, self.unknowns), (self.cells, 1))
        columns[:, 0], columns[:, 1] = self._one[of_cell], self._other[of_cell]
        values = np.zeros(columns.shape)
        values[:, :2] = 1, -1
        if styles.size:
            values[: len(pair), 2:] = styles
        self._design = _rows(values, columns, self.unknowns)
        # Each cell's outer product, flattened, so that one multiplication gives every Hessian.
        self._outer = _rows(
            values[:, :, None] * values[:, None, :],
            columns[:, :, None] * self.unknowns + columns[:, None, :],
            self.unknowns**2,
        ).T
        self._sides = abs(self._design[-len(codes) :, : self.models]).T
        # The first block holds the mean strength at 0.
        self._penalty = np.eye(self.unknowns) * _STYLE_RIDGE
        self._penalty[: self.models, : self.models] = 1 / self.models

    def solve(self, draws: Floats, start: Floats) -> tuple[Floats, Bools]:
        """Return the strengths by Newton's method, and which of them only added ties bound."""
        added, unbounded = self._added_ties(draws)
        won = np.vstack([self._cells[0] @ draws, added / 2])
        played = np.vstack([self._cells[1] @ draws, added])
        strengths = np.repeat(start, draws.shape[1], axis=1)
        for _ in range(_MOST_STEPS):
            chance = special.expit(self._design @ strengths)
            expected = played * chance
            slope = self._design.T @ (won - expected) - self._penalty @ strengths
            step = np.linalg.solve(self._curvature(expected * (1 - chance)), slope.T[..., None])
            longest = abs(step).max(axis=(1, 2))
            strengths += step[..., 0].T / np.maximum(1, longest / _LONGEST_STEP)
            if longest.max() < _LAST_STEP:
                break
        return strengths, unbounded

    def errors_by_curvature(self, best: Floats) -> Floats:
        """Return standard errors that count a pair's matches on one question as one."""
        whole = np.ones((self.questions, 1))
        played = np.vstack([self._cells[1] @ whole / self._repeats, self._added_ties(whole)[0]])
        chance = special.expit(self._design @ best)
        covariance = np.linalg.inv(self._curvature(played * chance * (1 - chance))[0])
        errors: Floats = np.sqrt(np.diag(covariance)[: self.models] - 1 / self.models)
        return errors

    def _curvature(self, variances: Floats) -> Floats:
        flat: Floats = (self._outer @ variances).T
        return flat.reshape(-1, self.unknowns, self.unknowns) + self._penalty

    def _added_ties(self, draws: Floats) -> tuple[Floats, Bools]:
        """Give each pair that needs it a part of a tie, up to one tie for each model.

        A finite fit needs a chain of wins or ties from every model to every other (Ford, 1957).
        """
        won, played = (counts @ draws for counts in self._pairs)
        reaches = np.tile(np.eye(self.models, dtype=np.float32), (draws.shape[1], 1, 1))
        reaches[:, self._one, self._other] = (won > 0).T
        reaches[:, self._other, self._one] = (won < played).T
        while not reaches.all() and ((further := np.sign(reaches @ reaches)) != reaches).any():
            reaches = further
        mutual = (reaches * reaches.transpose(0, 2, 1)) > 0
        lacking = 1.0 * ~mutual[:, self._one, self._other].T
        shares = self._sides @ lacking
        added = lacking / np.maximum(1, np.maximum(shares[self._one], shares[self._other]))
        return added, (2 * mutual.sum(axis=2) <= self.models).T


def _rows(values: Floats, columns: Ints, width: int) -> sparse.csr_array:
    starts = np.arange(len(values) + 1) * values[0].size
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(values), width))
