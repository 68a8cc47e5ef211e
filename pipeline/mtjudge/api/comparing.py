"""`compare`, as rows."""

from typing import Literal

import pyarrow

from mtjudge.analysis.comparison import Comparison
from mtjudge.analysis.gate import Gate
from mtjudge.errors import InputError

_FIGURES = ["delta", "ci_low", "ci_high", "questions", "turns", "expected"]
_FIGURES += ["old_value", "new_value", "se", "p_value", "detectable"]


def comparison_table(
    comparison: Comparison, by: Literal["category", "turn"], gate: Gate | None
) -> pyarrow.Table:
    if by not in ("category", "turn"):
        raise InputError(f"cannot compare by '{by}'. Choose from: category, turn.")
    [overall], categories = comparison.rows("all"), comparison.rows("category")
    outcomes: list[str | None] = [None] * (1 + len(categories))
    if gate:
        size = len(comparison.reader.questions(comparison.bench.id))
        outcomes = [*gate.decide(overall, categories, size)]
    if by == "category":
        names = [{"category": row["part"] or "all"} for row in (overall, *categories)]
        parts = categories
    else:
        parts = comparison.rows("turn")
        names = [
            {"category": "all", "turn": int(r["part"] or 0) or None} for r in (overall, *parts)
        ]
        outcomes = [outcomes[0]] + [None] * len(parts)
    about = {name: getattr(comparison, name).label for name in ("bench", "judge", "old", "new")}
    about |= {"basis": comparison.basis, "changes": [], "regressions": []}
    rows = [
        name | {figure: row.get(figure) for figure in _FIGURES} | {"gate": outcome} | about
        for name, row, outcome in zip(names, (overall, *parts), outcomes, strict=True)
    ]
    rows[0] |= {"changes": comparison.changes(), "regressions": comparison.regressions()}
    return pyarrow.Table.from_pylist(rows)
