"""The figures of the report's grid of rows against judges."""

from collections.abc import Collection
from typing import Any

from mtjudge.report.judge_prompts import private_columns
from mtjudge.store.reader import Reader

_ROWS_OF_A_BENCH = 1000


def grid(reader: Reader, admitted: Collection[str] = ()) -> dict[str, Any] | None:
    versions = reader.versions()
    judges = (each for each in versions.by_id.values() if each.is_current)
    if all(getattr(judge.definition, "pass_mark", None) is None for judge in judges):
        return None
    private = [*private_columns(versions, admitted)]
    rows = reader.table("grid.rows", room=_ROWS_OF_A_BENCH, private=private)
    return {"rows": rows.to_pylist(), "criteria": list(reader.dicts("grid.criteria"))}
