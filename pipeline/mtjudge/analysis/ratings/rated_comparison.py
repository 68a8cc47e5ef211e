"""The comparison of two models by their ratings, where adaptive pairing seldom let them meet."""

from dataclasses import dataclass
from statistics import stdev

from mtjudge.analysis.comparison import FEWEST_QUESTIONS, USUAL_COVERAGE, Comparison
from mtjudge.analysis.ratings.stored import current_ratings
from mtjudge.analysis.selection import select
from mtjudge.analysis.significance import LEVEL, Row, p_value
from mtjudge.store.records import Rater, Rating


@dataclass(frozen=True, kw_only=True)
class _SparseComparison(Comparison):
    figures: Row

    def differences(self, slice_: str) -> list[Row]:
        if slice_ == "all":
            return [self.figures]
        return [] if self.basis == "ratings" else super().differences(slice_)

    def regressions(self) -> list[Row]:
        return [] if self.basis == "ratings" else super().regressions()


def by_ratings_if_sparse(paired: Comparison) -> Comparison:
    """Only matches that were never asked for are made up for. Failures must not pass a gate."""
    reader, own = paired.reader, paired.overall
    if paired.basis == "grades" or own["turns"] >= USUAL_COVERAGE * own["expected"]:
        return paired
    if not any(reader.rows("comparison.sparse_pairing", **paired.ids)):
        return paired
    rater = Rater(paired.bench.id, paired.judge.id, "", False)
    ratings = {
        r.model_id: r for r in current_ratings(reader, rater, select(reader, rater.bench_id))
    }
    old, new = ratings.get(paired.old.id), ratings.get(paired.new.id)
    if not (old and new and old.group_number == new.group_number):
        return paired
    if min(old.questions, new.questions) < 2:
        return paired
    [counts] = reader.dicts("comparison.rated_matches", **paired.ids)
    rated = lead(old, new) | counts
    # Neighbours meet often, and with few models their own matches can tell more than the ratings.
    is_direct = paired.basis == "matches" and own["questions"] >= FEWEST_QUESTIONS
    sides = paired.bench, paired.judge, paired.old, paired.new
    if is_direct and own["ci_high"] - own["ci_low"] < rated["ci_high"] - rated["ci_low"]:
        asked = {"expected": max(counts["met"], own["turns"])}
        return _SparseComparison(reader, *sides, "matches", figures=own | asked)
    return _SparseComparison(reader, *sides, "ratings", figures=rated)


def lead(old: Rating, new: Rating) -> Row:
    """Return the new model's win rate against the old one, less a half, as their ratings imply it.

    The test is made in Elo points, where the error is nearly normal.
    """
    from scipy import special

    from mtjudge.analysis.ratings.bradley_terry import ELO_PER_LOGIT  # SciPy is slow to import.

    if old.resamples and new.resamples:
        se = stdev(b - a for a, b in zip(old.resamples, new.resamples, strict=True))
    else:  # The bootstrap was unreliable, so the two errors are taken to add up.
        se = sum(each.rating_high - each.rating_low for each in (old, new)) / 2 / 1.96
    points, questions = new.rating - old.rating, min(old.questions, new.questions)
    margin = float(special.stdtrit(questions - 1, 1 - LEVEL / 2)) * se
    ends = (points - margin, points, points + margin)
    low, rate, high = (float(special.expit(each / ELO_PER_LOGIT)) for each in ends)
    return {
        "part": "",
        "old_value": 0.5,
        "new_value": rate,
        "delta": rate - 0.5,
        "ci_low": low - 0.5,
        "ci_high": high - 0.5,
        "questions": questions,
        "p_value": p_value({"delta": points, "se": se, "effective": questions}, span=400),
    }
