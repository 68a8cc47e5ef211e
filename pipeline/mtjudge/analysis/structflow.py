"""StructFlowBench's four figures, as further columns of a leaderboard."""

import pyarrow

from mtjudge.benches import structflow
from mtjudge.config.versions import Versions
from mtjudge.store.reader import Reader

FIGURES = "csr", "isr", "wcsr", "drfr"
_KEY = ["bench", "judge", "model", "graded"]
"""The view covers every stored grade, so a row that rests on fewer gets no figures."""


def with_checklist_figures(
    reader: Reader, versions: Versions, table: pyarrow.Table
) -> pyarrow.Table:
    """Add the columns only if a row is of that bench."""
    own = (
        v for v in versions.shown("bench") if getattr(v.definition, "source", "") == structflow.NAME
    )
    if {version.label for version in own}.isdisjoint(table["bench"].to_pylist()):
        return table
    found = {tuple(map(row.get, _KEY)): row for row in reader.dicts("structflow.figures")}
    rows = [found.get(tuple(row.values()), {}) for row in table.select(_KEY).to_pylist()]
    for name in FIGURES:
        column = pyarrow.array([row.get(name) for row in rows], pyarrow.float64())
        table = table.append_column(name, column)
    return table
