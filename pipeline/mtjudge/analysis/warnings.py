"""What a reader of one judge's leaderboard should be told. Each is said only where it is true."""

from collections.abc import Iterator, Sequence

from mtjudge.analysis.significance import Row
from mtjudge.errors import some

Finding = tuple[str, Sequence[Row]]
"""A line, and the rows that it is about."""

_SATURATED_SHARE_OF_SCALE = 8 / 9  # 9, from 1 to 10
_MANY_CUT_OFF = 0.1


def warnings(
    board: Sequence[Row], kind: str, shortfalls: Sequence[tuple[Row, int, int]]
) -> Iterator[Finding]:
    graded = [row for row in board if row["expected"]]
    if len(top := graded[:2]) == 2 and top[0]["score_ahead_of_next"] is False:
        low, high = top[1]["scale_min"], top[1]["scale_max"]
        if top[1]["score"] > (ceiling := low + _SATURATED_SHARE_OF_SCALE * (high - low)):
            names = " and ".join(row["model"] for row in top)
            yield (
                f"{names} are above {ceiling:.3g} and cannot be told apart: these questions are "
                "too easy for them. Try a pairwise mode, or a harder bench.",
                top,
            )
    if shortfalls:
        yield (
            f"Coverage is uneven: of the turns where any model has a {kind}, "
            + some([f"{row['model']} has {own:,} of {of:,}" for row, own, of in shortfalls], 4)
            + ". `mtjudge compare` uses only those that two models share.",
            [row for row, _, _ in shortfalls],
        )
    if cut := [row for row in board if row["cut_off_share"] >= _MANY_CUT_OFF]:
        yield (
            "Many answers were cut off: "
            + some([f"{row['cut_off_share']:.0%} of {row['model']}'s" for row in cut], 4)
            + ". Raise 'max_tokens' in params.",
            cut,
        )
    yield from _about_ratings([row for row in board if row["rating"] is not None])


def _about_ratings(rated: Sequence[Row]) -> Iterator[Finding]:
    if loose := [row for row in rated if row["rating_note"]]:
        named = some([f"{row['model']} is {row['rating_note']}" for row in loose], 4)
        yield f"{named}. Such a rating has no finite best fit, so one tie is added.", loose
    if len(numbers := sorted({row["rating_group"] for row in rated})) > 1:
        groups = (some([r["model"] for r in rated if r["rating_group"] == n], 4) for n in numbers)
        yield f"These groups never met, and cannot be compared: {' | '.join(groups)}.", rated
