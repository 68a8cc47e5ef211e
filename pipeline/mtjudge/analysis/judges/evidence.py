"""How judges stand against people's votes and against the first of them. No I/O."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mtjudge.analysis.judges.verbosity import FEWEST_QUESTIONS, indicators, slope
from mtjudge.analysis.ratings.bradley_terry import Floats, Ints
from mtjudge.analysis.significance import Row


class Pairs(NamedTuple):
    """Pairs of answers, one in each row of every array."""

    question: Ints
    model: Ints
    opponent: Ints
    doublings: Floats
    """The log of the ratio of the two lengths, or NaN if an answer is not stored."""
    votes: Ints
    """The votes for the opponent, for a tie and for the model."""
    points: Floats
    """The model's 0, 0.5 or 1, with a column for each judge. NaN where the judge has no opinion."""
    unread: NDArray[np.bool_]
    """With a column for each judge: it replied, but could not be read."""

    @property
    def replied(self) -> NDArray[np.bool_]:
        """With a column for each judge: the pair has votes, and that judge's reply."""
        has_votes = self.votes.any(axis=1, keepdims=True)
        return np.asarray((~np.isnan(self.points) | self.unread) & has_votes)

    @property
    def shared(self) -> NDArray[np.bool_]:
        """Whether a pair has votes, and a reply from every judge that has replied on any."""
        replied = self.replied
        return np.asarray(replied.any(axis=1) & replied[:, replied.any(axis=0)].all(axis=1))


def against_votes(pairs: Pairs, judge: int) -> Row:
    """Return a judge's agreement with the shared votes, and that less the first judge's."""
    shared = pairs.shared
    question = np.unique(pairs.question[shared], return_inverse=True)[1]
    votes = np.bincount(question, pairs.votes[shared].sum(axis=1)).astype(float)

    def agreed(column: int) -> Floats | None:
        points = pairs.points[shared, column]
        if not pairs.replied[shared, column].any():
            return None
        # An unread reply agrees with no vote, so a judge gains nothing by its silence.
        matched = pairs.votes[shared] * (points[:, None] == [0, 0.5, 1])
        return np.bincount(question, matched.sum(axis=1)).astype(float)

    own, first = agreed(judge), agreed(0)
    if own is None:
        return {}
    row: Row = {"votes": int(votes.sum()), "questions": len(votes)}
    row["agreement"], row["agreement_low"], row["agreement_high"] = _mean(own, votes, 0)
    if judge and first is not None:
        row["difference"], row["ci_low"], row["ci_high"] = _mean(own - first, votes, -1)
    return row


def _mean(totals: Floats, votes: Floats, lowest: int) -> tuple[float, float | None, float | None]:
    """Return a mean over votes with its interval, from the totals of each question."""
    mean, questions = float(totals.sum() / votes.sum()), len(votes)
    if questions < FEWEST_QUESTIONS:
        return mean, None, None
    # As if one more vote had gone each way: judges that never differed on a few votes still may.
    squares = np.sum((totals - mean * votes) ** 2) * questions / (questions - 1) + 2
    reach = float(special.stdtrit(questions - 1, 0.975) * np.sqrt(squares) / votes.sum())
    return mean, max(lowest, mean - reach), min(1, mean + reach)


def length_figures(pairs: Pairs, judge: int) -> Row:
    """Return what twice the length wins with a judge, beyond what it wins with another rater.

    `length_shift` is against the first judge. `length_bias` is against the voters where their
    votes give a figure, and is otherwise the same.
    """
    with np.errstate(invalid="ignore"):
        people = pairs.votes @ [0, 0.5, 1] / pairs.votes.sum(axis=1)
    own = pairs.points[:, judge]
    bias = _length_effect(pairs, own - people)
    shift = _length_effect(pairs, own - pairs.points[:, 0]) if judge else ()
    against = "voters" if bias else "first judge" if shift else None
    return {
        **dict(zip(("length_bias", "length_low", "length_high"), bias or shift, strict=False)),
        **dict(zip(("length_shift", "shift_low", "shift_high"), shift, strict=False)),
        "length_against": against,
    }


def _length_effect(pairs: Pairs, value: Floats) -> tuple[float, ...]:
    if not (known := ~np.isnan(value + pairs.doublings)).any():
        return ()
    width = int(max(pairs.model.max(), pairs.opponent.max())) + 1
    effects = indicators(pairs.model[known], width) - indicators(pairs.opponent[known], width)
    question = np.unique(pairs.question[known], return_inverse=True)[1]
    found = slope(value[known], pairs.doublings[known], effects, question)
    return () if found["effect"] is None else (found["effect"], found["ci_low"], found["ci_high"])
