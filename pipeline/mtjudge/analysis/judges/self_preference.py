"""The audit of how a judge rates its own family of models, against how an outsider does."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import hypot, sqrt
from operator import itemgetter

from mtjudge.analysis.selection import scale_of
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version, Versions
from mtjudge.providers.known_models import family_of
from mtjudge.store.reader import Reader

_LEAST_CORRELATION = 0.1
"""Below this, two judges share too little to tell spread from noise, and a slope runs wild."""


def self_preference(
    reader: Reader, versions: Versions, bench: Version[Definition]
) -> Iterator[Row]:
    families = {
        id_: family_of(getattr(version.definition, "model", version.name), version.meta)
        for id_, version in versions.by_id.items()
    }
    found = list(reader.rows("self_preference.raters", bench=bench.id))
    raters = {rater: id_ for rater, id_, _ in found}
    rubrics = {rater: rubric for rater, _, rubric in found}
    kin = {rater: families[id_] if id_ else family_of(rater) for rater, id_ in raters.items()}
    graders = {r: versions.by_id[id_] for r, id_ in raters.items() if r.endswith(" (grades)")}
    models = versions.shown("model")
    for rater, family in kin.items():
        own = [model for model in models if families[model.id] == family]
        outsiders = [other for other in raters if kin[other] != family]
        if raters[rater]:  # Voters have no rubric, and any judge may be measured against them.
            outsiders = [o for o in outsiders if rubrics[o] in (None, rubrics[rater])]
        if not own or not outsiders:
            continue
        ids = {"bench": bench.id, "own": [model.id for model in own]}
        about = {"bench": bench.label, "judge": rater, "family": family}
        # Two graders are compared in points; any other two, by their verdicts.
        for other in (o for o in outsiders if rater in graders and o in graders):
            (low, high), (their_low, their_high) = (
                scale_of(bench, graders[each]) for each in (rater, other)
            )
            pair: Row = {**ids, "judge": graders[rater].id, "other": graders[other].id}
            pair |= {"span": 2 * (high - low), "scaling": (high - low) / (their_high - their_low)}
            pair |= {"ends": [low, high], "other_ends": [their_low, their_high]}
            for row in _in_grades(reader, pair):
                yield about | {"basis": "grades", "against": other} | row
        rest = [other for other in outsiders if not (rater in graders and other in graders)]
        rows = reader.dicts("self_preference.verdicts", **ids, rater=rater, outsiders=rest)
        for _, alternatives in groupby(rows, itemgetter("against")):
            yield about | {"basis": "win rate"} | _spanning(list(alternatives))


def _in_grades(reader: Reader, pair: Row) -> Iterator[Row]:
    for spreads in list(reader.dicts("self_preference.spreads", **pair)):
        stretches, error = _stretches(**spreads)
        if rows := list(reader.dicts("self_preference.grades", **pair, stretches=stretches)):
            yield _spanning(rows, error)


def _stretches(
    variance: float, other_variance: float, covariance: float, answers: int
) -> tuple[list[float], float]:
    """Return what one of the other's points may be worth to the judge, and the relative error.

    Two judges' grades cannot show how much of the wider one's spread is noise, so there is a figure
    for each account: its noise is as much wider, or equal to the other's, or all of the excess.
    """
    if min(variance, other_variance) < 1e-9:
        return [1.0], 0
    ratio = sqrt(variance / other_variance)
    correlation = min(1, max(_LEAST_CORRELATION, covariance / sqrt(variance * other_variance)))
    excess = (ratio - 1 / ratio) / (2 * correlation)
    equal_noise = excess + hypot(excess, 1)  # This is the slope of an orthogonal regression.
    nearest_to_one = min(max(1.0, ratio * correlation), ratio / correlation)
    error = sqrt((1 - correlation**2) / answers) / correlation
    return [ratio, equal_noise, nearest_to_one], error


def _spanning(rows: Sequence[Row], stretch_error: float = 0) -> Row:
    """Return the first row, with an interval that spans those of all and allows for the error."""
    ends = [
        row["delta"] + side * hypot(row[end] - row["delta"], 2 * stretch_error * row["old_value"])
        for row in rows
        for side, end in ((-1, "ci_low"), (1, "ci_high"))
    ]
    return rows[0] | {"ci_low": min(ends), "ci_high": max(ends), "flagged": min(ends) > 0}
