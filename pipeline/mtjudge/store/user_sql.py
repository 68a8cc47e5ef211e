"""SQL that a user typed, with DuckDB's errors put in our words."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import duckdb
import pyarrow

from mtjudge.errors import InputError
from mtjudge.store.connections import open_to_read
from mtjudge.store.damage import naming_damage
from mtjudge.store.errors import cause_of
from mtjudge.store.instances import Connection
from mtjudge.store.queries import scripts
from mtjudge.store.reader import Reader
from mtjudge.store.unlocked import repeated_if_changed


@repeated_if_changed
def run_user_sql(
    path: Path, query: str, parameters: Sequence[object] | Mapping[str, object] | None = None
) -> pyarrow.Table:
    """Run a query on a read-only connection that can reach no other file."""
    with open_to_read(path) as connection:
        try:
            if not connection.extract_statements(query):
                raise InputError("the query is empty. Try: select * from scores")
            with naming_damage(path):
                return Reader(connection).sql_table(query, parameters)
        except (duckdb.Error, UnicodeError) as error:
            raise InputError(explain(error, _columns_in(connection, query))) from None


def _columns_in(connection: Connection, query: str) -> list[str]:
    """Return the columns of the views that a query names."""
    named = sorted(scripts("views").keys() & re.findall(r"\w+", query.lower()))
    return [column for view in named for column in connection.view(view).columns]


def explain(error: Exception, columns: Sequence[str] = ()) -> str:
    """Say why a query failed, and name the view or column that was probably meant."""
    cause = cause_of(error)
    if view := re.match(r'Table with name "?([^"\n]+?)"? does not exist', cause):
        views = [name for name in scripts("views") if "." not in name]
        return (
            f"there is no view '{view[1]}'.{_nearest(view[1], views)} "
            "To list the views, run the query: show tables"
        )
    if column := re.match(
        r'(?:Referenced column|.* does not have a column named) "(.+?)"(?! was not found)', cause
    ):
        candidates = columns or re.findall(r'"(.+?)"', cause.partition("Candidate bindings:")[2])
        return (
            f"there is no column '{column[1]}'.{_nearest(column[1], candidates)} "
            "To list a view's columns, run a query such as: describe scores"
        )
    if isinstance(error, duckdb.PermissionException) or "INSTALL " in cause:
        return (
            "a query can use no other file and no extension. To join these results with your own "
            "files, write a copy with `mtjudge snapshot` and open that in DuckDB."
        )
    if "read-only mode" in cause:
        return "a query cannot change the database. `mtjudge snapshot` writes a copy that you can."
    # What follows is a line for each overload of the function, and there may be dozens.
    return "the query failed: " + cause.partition("\n\tCandidate functions:")[0]


def _nearest(name: str, known: Sequence[str]) -> str:
    nearest = get_close_matches(name.lower(), known, n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
