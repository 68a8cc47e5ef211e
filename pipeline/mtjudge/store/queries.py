"""The SQL files: migrations, macros and views, and the named queries under `sql/queries`."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# In a wheel the SQL lies inside the package; in a checkout, at the top of the repository.
_SQL = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parents[1] / "sql"


@cache
def scripts(folder: str) -> dict[str, str]:
    """Return a folder's files by name, such as `_store.labels` for `_store/labels.sql`."""
    return {
        ".".join(file.relative_to(_SQL / folder).with_suffix("").parts): file.read_text("utf-8")
        for file in sorted((_SQL / folder).rglob("*.sql"))
    }


@cache
def queries() -> dict[str, str]:
    """Return each query by name: `plan.limits` follows `-- name: limits` in `plan.sql`."""
    return {
        f"{file}.{name}": text
        for file, script in scripts("queries").items()
        for name, text in re.findall(r"(?ms)^-- name: (\w+)\n(.*?)(?=^-- name: |\Z)", script)
    }


def with_parameters(name: str, given: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """Return a query, and those of the given parameters that it uses. DuckDB refuses any other."""
    sql = queries()[name]
    return sql, {each: given[each] for each in re.findall(r"\$([a-z_]+)", sql)}
