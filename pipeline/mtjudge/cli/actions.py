"""The work of the commands that no single function of the public API does."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import mtjudge
from mtjudge.api.rows import Row
from mtjudge.store.connections import open_to_read
from mtjudge.store.reader import Reader


def total_spend(db: Path) -> Row:
    with open_to_read(db) as connection:
        return next(Reader(connection).dicts("actions.total_spend"))


def probe_each(judges: Sequence[str] | None, budget: float | None, **options: Any) -> Iterator[Row]:
    """Probe these judges for verbosity, or else the only one, under one budget for them all."""
    named: Sequence[str | None] = judges or ()
    for judge in named or [None]:
        [row] = mtjudge.probe_verbosity(judge=judge, budget_usd=budget, **options)
        yield row
        budget = budget and max(0, budget - row["budget_used_usd"])
