"""Whether a judge is as good as the first, from the rows of `compare-judges`. No I/O."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from mtjudge.analysis.significance import Row
from mtjudge.display import counted, span

Verdict = Literal[
    "better", "as good", "worse", "biased", "often unread", "too little evidence", "no evidence"
]
APPROVED: tuple[Verdict, ...] = ("better", "as good")

_TOLERATED_BIAS = 0.04
"""Two biases are tested, so one that merely excluded 0 would refuse one fair judge in ten."""
_TOLERATED_LOSS = 0.03
_FEWEST_LOST = 3


class _Difference(NamedTuple):
    basis: str
    value: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        ends = "too few questions for an interval" if self.low is None else _span(*self[2:])
        return f"{100 * self.value:+.1f} points {self.basis} ({ends})"


def decide(row: Row, first: Row, margin: float) -> tuple[Verdict, str]:
    """Return the verdict on a judge, and the sentence that gives its ground."""
    name, old = row["judge"], first["judge"]
    # A clean sample of the bench must not hide what went wrong on a set.
    places = [("", row), *((f" on {each['set_name']}", each) for each in row["qualifications"])]
    for where, own in places:
        if _are_many(own["unread_replies"], own["replies"]):
            lost = f"{own['unread_replies']:,} of its {own['replies']:,} replies{where}"
            return "often unread", f"{name} is not approved: {lost} could not be read."
    if biases := [*_biases(row, first)]:
        return "biased", f"{name} is not approved: {'; and '.join(biases)}."
    found = [*_differences(row)]
    if worse := [each for each in found if each.high is not None and each.high < 0]:
        return "worse", f"{name} is worse than {old}: {worse[0]}."
    for where, own in places:
        if _are_many(own["missing"], own["missing"] + own["replies"]):
            lack = f"{counted(own['missing'], 'call')}{where} got no reply, so run it again"
            return "too little evidence", f"{name} cannot be approved yet: {lack}."
    return _weigh(found, name, old, margin)


def _weigh(found: Sequence[_Difference], name: str, old: str, margin: float) -> tuple[Verdict, str]:
    allowed = f"{100 * margin:g} points"
    if not found:
        return "no evidence", (
            f"Nothing shows whether {name} is as good as {old}: "
            "the two share no votes and no qualification."
        )
    # One set that looks good does not outweigh another that looks bad.
    if not (doubts := [each for each in found if each.value <= -margin]):
        if better := [each for each in found if each.low is not None and each.low > 0]:
            return "better", f"{name} is better than {old}: {better[0]}."
        if close := [each for each in found if each.low is not None and each.low > -margin]:
            return "as good", f"{name} is as good as {old}, to within {allowed}: {close[0]}."
    return "too little evidence", (
        f"There is too little evidence that {name} is within {allowed} of {old}: "
        f"{(doubts or found)[0]}."
    )


def _are_many(lost: int, of: int) -> bool:
    return lost >= _FEWEST_LOST and lost > _TOLERATED_LOSS * of


def _differences(row: Row) -> Iterator[_Difference]:
    if row["difference"] is not None:
        basis = f"of agreement with {counted(row['votes'], 'vote')}"
        yield _Difference(basis, row["difference"], row["ci_low"], row["ci_high"])
    for each in row["qualifications"]:
        if each["difference"] is not None:
            figures = (each[f"difference{end}"] for end in ("", "_low", "_high"))
            yield _Difference(f"of accuracy on {each['set_name']}", *figures)


def _biases(row: Row, first: Row) -> Iterator[str]:
    if side := _side(low := row["position_low"], high := row["position_high"]):
        yield (
            f"it favours the answer shown {'first' if side > 0 else 'second'}, "
            f"by {_size(side, row['position_bias'], low, high)}"
        )
    bias, has_voters = row["length_bias"], row["length_against"] == "voters"
    shift = _side(row["shift_low"], row["shift_high"])
    if has_voters and (side := _side(row["length_low"], row["length_high"])):
        than, figures = "the voters do", (bias, row["length_low"], row["length_high"])
    # A shift is no fault if it is toward the voters or, with no voters to ask, away from length.
    elif shift * bias > abs(first["length_bias"] or 0) if has_voters else shift > 0:
        side, than = shift, f"{first['judge']} does"
        figures = row["length_shift"], row["shift_low"], row["shift_high"]
    else:
        return
    yield (
        f"it favours {'long' if side > 0 else 'short'} answers more than {than}, "
        f"by {_size(side, *figures)} for each doubling"
    )


def _side(low: float | None, high: float | None) -> int:
    """Return 1 or -1 for an interval that lies wholly beyond what is tolerated, and else 0."""
    if low is None or high is None:
        return 0
    return (low > _TOLERATED_BIAS) - (high < -_TOLERATED_BIAS)


def _size(side: int, value: float, low: float, high: float) -> str:
    ends = sorted([100 * side * low, 100 * side * high])
    return f"{100 * side * value:.1f} points ({span(ends[0], ends[1], '.1f')})"


def _span(low: float | None, high: float | None) -> str:
    return span(low and 100 * low, high and 100 * high, "+.1f")
