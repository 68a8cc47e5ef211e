"""Which models lose more than the controls do when the questions are reworded."""

from collections.abc import Collection, Iterator, Sequence

from mtjudge.analysis.comparison import span_of
from mtjudge.analysis.significance import LEVEL, Row, detectable, holm, p_value
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.store.reader import Reader

MUCH_STRONGER = 0.2
"""A model differs much from its controls if their scores are this share of the scale apart."""


def gaps(
    reader: Reader,
    bench: Version[Definition],
    callers: Collection[Version[Definition]],
    controls: Collection[str],
    original: Collection[int],
    reworded: Collection[int],
) -> list[Row]:
    """Return a row for each judge and model, given the question keys of the two wordings."""
    models = {each.id: each.name for each in callers if each.kind == "model"}
    ids = {"models": [*models], "controls": [i for i, name in models.items() if name in controls]}
    keys = {"original": [*original], "reworded": [*reworded]}
    rows = []
    for judge in (each for each in callers if each.kind == "judge"):
        span = span_of(bench, judge, "grades")
        for row in reader.dicts("probing.gaps", judge=judge.id, span=span, **ids, **keys):
            name = models[row["model_id"]]
            about = {"judge": judge.name, "model": name, "is_control": name in controls}
            rows.append(row | about | {"span": span})
    # The controls are tested apart, so that adding one makes no candidate harder to flag.
    for is_control in (False, True):
        family = [row for row in rows if row["is_control"] == is_control]
        for row, decision in zip(family, decide(family), strict=True):
            row |= decision | {"warning": _warning(row | decision)}
    return rows


def decide(family: Sequence[Row]) -> Iterator[Row]:
    """Test each excess, corrected for their number. One with no interval is not decided."""
    tests = [row | {"delta": row["excess"], "effective": row["compared"]} for row in family]
    # An excess is a difference of two gaps, each of which may span the scale.
    p_values = [p_value(test, 2 * test["span"]) if test["compared"] > 1 else 1 for test in tests]
    for test, p in zip(tests, holm(p_values), strict=True):
        is_tested = test["compared"] > 1
        yield {
            "flagged": p < LEVEL and test["excess"] > 0 if is_tested else None,
            "p_value": p if is_tested else None,
            "detectable": detectable(test, len(tests)),
        }


def _warning(row: Row) -> str | None:
    who = f"Under {row['judge']}, {row['model']}"
    if row["is_control"] and row["flagged"]:
        return f"{who} is flagged though it is a control, which may hide the excess of the others."
    if row["flagged"] is False and row["detectable"] is None:
        return (
            f"{who} has the same excess on every question, as when every answer fails or every "
            "one passes. So the probe cannot say how large an effect it could have found."
        )
    if row["lead"] is None or abs(row["lead"]) <= MUCH_STRONGER * row["span"]:
        return None
    return (
        f"{who} scores {abs(row['lead']):.2f} {'above' if row['lead'] > 0 else 'below'} its "
        "controls on the rewordings. Rewording costs strong and weak models different amounts, "
        "so its excess may mislead. Choose controls of about its strength."
    )
