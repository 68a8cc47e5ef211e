"""Which measurement of a model a run makes, or goes on with."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from mtjudge.config.definitions import Definition
from mtjudge.config.schema import ModelSpec
from mtjudge.config.versions import Version
from mtjudge.store.reader import Reader
from mtjudge.store.records import now

LONGEST_PAUSE = timedelta(days=7)
"""A measurement that has lain for longer is not resumed, since its answers are of another time."""
LATEST_RETRY = timedelta(hours=20)
"""A run that comes later than this after a failure is the next night's, and no retry."""
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Attempt(NamedTuple):
    """One run of a measurement."""

    started_at: datetime
    status: str
    can_go_on: bool


def measurement_for(
    model: ModelSpec, made: Sequence[Version[Definition]], fresh: str | None, reader: Reader
) -> tuple[str | None, str | None]:
    """Return the label to measure under, or None for the latest of those `made`, and any notice."""
    if fresh or not model.refresh:
        return fresh, None
    today = str(now().date())
    if any(each.measurement == today for each in made):
        return None, None  # Going back to it would hide what a later `--fresh` has found.
    if made and (day := made[-1].measurement) and _DAY.fullmatch(day) and day < today:
        runs = reader.rows("measurements.runs_of", model=made[-1].id)
        if is_unfinished(map(Attempt._make, runs), now()):
            return day, (
                f"This run finishes the measurement of {model.label} that began on {day}. "
                "The next one measures it afresh."
            )
    return today, None


def is_unfinished(attempts: Iterable[Attempt], at: datetime) -> bool:
    runs = list(attempts)
    if not runs or any(run.status == "complete" for run in runs) or not runs[-1].can_go_on:
        return False
    if runs[-1].status == "incomplete":
        # Otherwise one bad question would keep an old night's answers standing for the model.
        first_failed = next(run for run in runs if run.status == "incomplete")
        return at - first_failed.started_at <= LATEST_RETRY
    return at - runs[-1].started_at <= LONGEST_PAUSE
