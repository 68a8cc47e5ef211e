"""Which measurement of a model a run makes, or goes on with."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from mtjudge.config.definitions import Definition
from mtjudge.config.schema import ModelSpec
from mtjudge.config.versions import Version
from mtjudge.store.reader import Reader
from mtjudge.store.records import now

LONGEST_PAUSE = timedelta(days=7)
"""A measurement that has lain for longer is not resumed, since its answers are of another time."""
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Attempt(NamedTuple):
    """One run of a measurement."""

    day: date
    status: str
    can_go_on: bool


def measurement_for(
    model: ModelSpec, latest: Version[Definition] | None, fresh: str | None, reader: Reader
) -> tuple[str | None, str | None]:
    """Return the label to measure under, or None for the latest measurement. Add any notice."""
    if fresh or not model.refresh:
        return fresh, None
    today = now().date()
    if latest and (day := latest.measurement) and _DAY.fullmatch(day) and day < str(today):
        runs = reader.rows("measurements.runs_of", model=latest.id)
        if is_unfinished(map(Attempt._make, runs), today):
            return day, (
                f"This run finishes the measurement of {model.label} that began on {day}. "
                "The next one measures it afresh."
            )
    return str(today), None


def is_unfinished(attempts: Iterable[Attempt], today: date) -> bool:
    """One that failed again on a later day is given up, or one bad question would end all watch."""
    runs = list(attempts)
    if not runs or any(run.status == "complete" for run in runs):
        return False
    first, last = runs[0], runs[-1]
    is_given_up = last.status == "incomplete" and first.day < last.day < today
    return last.can_go_on and not is_given_up and today - last.day <= LONGEST_PAUSE
