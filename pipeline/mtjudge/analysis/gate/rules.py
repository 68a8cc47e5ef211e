"""The gate's rule on drops, over rows of the SQL macro `differences`. No I/O.

docs/methods/statistics.md gives the reasons, and the error rates in trials.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from mtjudge.analysis.comparison import FEWEST_QUESTIONS
from mtjudge.analysis.gate.result import Difference, Outcome, Rule
from mtjudge.analysis.significance import LEVEL, Row, holm
from mtjudge.display import counted, span

_WORST_FIRST: tuple[Outcome, ...] = (
    *("fail", "missing results", "nothing accepted"),
    *("inconclusive", "pass", "not measured"),
)
_LARGE_SHARE = 1 / 3
"""A category that falls by this share of the scale does not pass, however small it is."""
_FALSE_PASSES = 0.01
"""How often a model that is worse by twice `max_drop` may pass."""
_FEWEST_TO_BORROW, _MOST_BORROWED = 2, 8
"""A category of so many questions borrows up to so many degrees of freedom from the others."""
_MOST_QUESTIONS, _MOST_SAMPLES = 100_000, 100
_ROUNDING = 1e-9


class Limit(NamedTuple):
    """The largest drop to allow under one judge, with the scale that it is on."""

    max_drop: float
    span: float
    step: float
    """The least by which one grade differs from another."""

    def is_large(self, delta: float) -> bool:
        return -delta > max(self.max_drop, _LARGE_SHARE * self.span) + _ROUNDING


class Paired(NamedTuple):
    """A model's differences under one judge. Each rests on at least one question."""

    limit: Limit
    overall: Row
    categories: Sequence[Row]
    samples: int = 1
    noise: float | None = None
    """The standard deviation between the new side's samples of one turn, where it has several."""
    largest: float | None = None
    """The largest difference that there can be, if that is less than the scale."""


class Decision(NamedTuple):
    rules: list[Rule]
    overall: Difference
    categories: list[Difference]


class _Estimate(NamedTuple):
    """A difference with its error, which is never less than the scale's steps allow."""

    delta: float
    deviation: float
    """The standard deviation of one question's difference."""
    size: int
    freedom: int
    step: float

    @property
    def margin(self) -> float:
        """Where all questions agree, a share of the unseen ones may still differ by a step."""
        from scipy import special

        spread = special.stdtrit(self.freedom, 1 - LEVEL / 2) * self._se if self.freedom else 0
        return float(max(spread, self.step * (1 - LEVEL ** (1 / self.size))))

    @property
    def p_value(self) -> float:
        from scipy import special

        t = abs(self.delta) / self._se
        return float(2 * special.stdtr(self.freedom, -t)) if self.freedom else 1.0

    @property
    def _se(self) -> float:
        return max(self.deviation / math.sqrt(self.size), self.step / self.size)

    def exceeds(self, drop: float) -> bool:
        return -self.delta > drop + _ROUNDING

    def rules_out(self, drop: float) -> bool:
        return self.delta - self.margin > -drop


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_WORST_FIRST.index)


def decide(judges: Sequence[Paired], per_category: bool) -> list[Decision]:
    """Decide on one model under all its judges at once, since each is a chance of a false alarm.

    The overall tests and those of the categories are corrected apart. Each is two-sided and only a
    drop fails, so each family takes half of the 5%.
    """
    wholes = [_estimate(each.overall, each.limit) for each in judges]
    parts = [
        [_estimate(r, each.limit, each.categories) for r in each.categories] for each in judges
    ]
    p_of_wholes = holm([whole.p_value for whole in wholes])
    p_of_parts = iter(holm([part.p_value for own in parts for part in own]))
    decisions = []
    for judge, whole, p, own in zip(judges, wholes, p_of_wholes, parts, strict=True):
        overall = _difference(judge.overall, None, whole, p, judge)
        categories = [
            _difference(row, row["part"], part, next(p_of_parts), judge)
            for row, part in zip(judge.categories, own, strict=True)
        ]
        rules = [_overall_rule(overall, whole, judge, LEVEL / len(judges))]
        rules += [_category_rule(each, judge.limit) for each in categories if per_category]
        decisions.append(Decision(rules, overall, categories))
    return decisions


def _estimate(row: Row, limit: Limit, categories: Sequence[Row] = ()) -> _Estimate:
    """A few questions say little of their own spread, so a large fall draws on the others' too."""
    variance, freedom = _variance(row), row["effective"] - 1
    others = [(_variance(each), each["effective"] - 1) for each in categories if each is not row]
    may_borrow = row["questions"] >= _FEWEST_TO_BORROW and limit.is_large(row["delta"])
    if may_borrow and (theirs := sum(n for _, n in others)):
        usual, borrowed = sum(v * n for v, n in others) / theirs, min(theirs, _MOST_BORROWED)
        variance = max(variance, (variance * freedom + usual * borrowed) / (freedom + borrowed))
        freedom += borrowed
    return _Estimate(row["delta"], math.sqrt(variance), row["effective"], freedom, limit.step)


def _variance(row: Row) -> float:
    return float((row["se"] or 0) ** 2 * row["effective"])


def _difference(
    row: Row, category: str | None, estimate: _Estimate, p_value: float, judge: Paired
) -> Difference:
    delta, margin, largest = estimate.delta, estimate.margin, judge.largest or judge.limit.span
    ends = max(delta - margin, -largest), min(delta + margin, largest)
    low, high = ends if estimate.freedom else (None, None)
    is_sure_drop = p_value < LEVEL and estimate.exceeds(judge.limit.max_drop)
    values = row["old_value"], row["new_value"], delta
    return Difference(category, *values, low, high, row["questions"], is_sure_drop)


def _overall_rule(found: Difference, estimate: _Estimate, judge: Paired, level: float) -> Rule:
    said, drop = _describe(found), f"a drop of more than {judge.limit.max_drop:.3g}"
    if found.is_sure_drop:
        return Rule("max_drop", "fail", f"{said} That is {drop}, and beyond chance.")
    if found.questions < FEWEST_QUESTIONS:
        said += f" A pass takes at least {FEWEST_QUESTIONS}."
    elif estimate.rules_out(judge.limit.max_drop):
        return Rule("max_drop", "pass", f"{said} That rules out {drop}.{_caution(estimate, judge)}")
    else:
        said += f" That neither shows nor rules out {drop}."
    said += _why_unsure(found, judge.limit)
    return Rule("max_drop", "inconclusive", " ".join([said, *_remedies(estimate, judge, level)]))


def _caution(estimate: _Estimate, judge: Paired) -> str:
    """Warn where so few questions could all miss the failures that cost twice `max_drop`.

    Such failures are rarest if each loses the whole scale. No spread warns of those not drawn.
    """
    share = min(1, 2 * judge.limit.max_drop / (judge.largest or judge.limit.span))
    if not share or (1 - share) ** estimate.size <= _FALSE_PASSES:
        return ""
    enough = math.log(_FALSE_PASSES, 1 - share) * judge.overall["questions"] / estimate.size
    return f" Fewer than {math.ceil(enough)} questions can still miss a rare, large failure."


def _category_rule(found: Difference, limit: Limit) -> Rule:
    name, said = f"max_drop in {found.category}", _describe(found)
    if found.is_sure_drop:
        drop = f"a drop of more than {limit.max_drop:.3g}"
        return Rule(name, "fail", f"{said} That is {drop}, and beyond chance.")
    why = _why_unsure(found, limit)
    if limit.is_large(found.delta or 0):
        doubt = f"That is a large drop, but no sure one.{why} Add questions to this category."
        return Rule(name, "inconclusive", f"{said} {doubt}")
    drop = f"no sure drop of more than {limit.max_drop:.3g}"
    return Rule(name, "pass", f"{said} That is {drop}.{why}")


def _why_unsure(found: Difference, limit: Limit) -> str:
    """Explain a drop that is not sure, though its interval lies below 0."""
    if found.ci_high is None or found.ci_high >= 0 or -(found.delta or 0) <= limit.max_drop:
        return ""
    tests = "judges" if found.category is None else "categories"
    return f" Corrected for the number of {tests}, the interval would reach 0."


def _describe(found: Difference) -> str:
    ends = span(found.ci_low, found.ci_high, "+.3f")
    interval = "" if found.ci_low is None else f" (95% interval {ends})"
    return (
        f"From {found.old_value:.3f} to {found.new_value:.3f} is {found.delta:+.3f}{interval}, "
        f"on {counted(found.questions, 'question')}."
    )


def _remedies(now: _Estimate, judge: Paired, level: float) -> Iterator[str]:
    """Say how much more would decide, if the difference and its spread stayed as they are."""
    max_drop, questions = judge.limit.max_drop, judge.overall["questions"]

    def decides(then: _Estimate) -> bool:
        return then.rules_out(max_drop) or (then.exceeds(max_drop) and then.p_value < level)

    def with_questions(count: int) -> bool:
        size = count * now.size // questions
        return decides(now._replace(size=size, freedom=size - 1))

    def with_samples(count: int) -> bool:
        of_a_question = (judge.noise or 0) ** 2 * questions / judge.overall["turns"]
        left = now.deviation**2 - of_a_question * (1 / judge.samples - 1 / count)
        return decides(now._replace(deviation=math.sqrt(max(left, 0))))

    fewest = max(questions + 1, FEWEST_QUESTIONS)
    if needed := _least(range(fewest, fewest + _MOST_QUESTIONS), with_questions):
        yield f"About {counted(needed - questions, 'more question')} would decide."
    else:
        yield "The difference is so near the limit that no likely number of questions would decide."
    more = range(judge.samples + 1, _MOST_SAMPLES + 1)
    if judge.noise and questions >= FEWEST_QUESTIONS and (needed := _least(more, with_samples)):
        yield f"So would about {needed} samples, in place of {judge.samples}."


def _least(counts: range, is_enough: Callable[[int], bool]) -> int | None:
    place = bisect_left(counts, True, key=is_enough)
    return counts[place] if place < len(counts) else None
