"""A query from the SQL box of `mtjudge serve`, run in a process that can always be stopped."""

import asyncio
import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

import duckdb

from mtjudge.errors import Error
from mtjudge.store.damage import naming_damage
from mtjudge.store.filesystem import connect_to
from mtjudge.store.unlocked import latest_state, repeated_if_changed
from mtjudge.timing import TIMING

MOST_ROWS, LONGEST_VALUE, LONGEST_PLAN = 1000, 2000, 500_000
# A PIVOT is of the kind MULTI. It is the connection that keeps any of these from writing.
_READING = {"SELECT", "EXPLAIN", "PRAGMA", "CALL", "MULTI"}
_SETTINGS: dict[str, str | bool | int] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "1GB",
    "threads": 2,
}


async def run_query(database: Path, query: str) -> bytes:
    """Return JSON with `columns`, `rows`, `more` and `statements`, or with an `error`.

    It also has `shortened` if a value is cut.
    """
    pipe, seconds = asyncio.subprocess.PIPE, TIMING.get().sql_box_query
    words = ("-P", "-m", __name__, str(database), str(seconds))
    process = await asyncio.create_subprocess_exec(sys.executable, *words, stdin=pipe, stdout=pipe)
    try:
        reply, _ = await process.communicate(query.encode(errors="replace"))
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode == 0:
        return reply
    late = process.returncode == -signal.SIGALRM
    why = f"was stopped after {seconds:g} seconds" if late else "ended its process"
    return json.dumps({"error": f"The query {why}. Narrow it, or use `mtjudge sql`."}).encode()


def answer(database: str, query: str) -> dict[str, object]:
    try:
        return _select(Path(database), query)
    except Error as error:
        return {"error": str(error)}
    except duckdb.Error as error:
        from mtjudge.store.user_sql import explain  # It is slow to import.

        return {"error": explain(error)}


@repeated_if_changed
def _select(database: Path, query: str) -> dict[str, object]:
    with (
        latest_state(database) as state,
        naming_damage(database),
        connect_to(state, _SETTINGS) as connection,
    ):
        connection.execute("set enable_progress_bar = false; set lock_configuration = true")
        statements = connection.extract_statements(query)
        if not statements or any(each.type.name not in _READING for each in statements):
            return {"error": "The box takes a query that only reads. Try: select * from scores"}
        results = [_rows(connection.sql(_bare(each.query))) for each in statements]
        return results[-1] | {"statements": len(results)}


def _bare(statement: str) -> str:
    """Drop the semicolons around a statement, since it goes inside another."""
    text = statement.encode()
    tokens = [at for at, kind in duckdb.tokenize(statement) if kind != duckdb.token_type.comment]
    words = [at for at in tokens if not text.startswith(b";", at)]
    end = next((at for at in tokens if at > words[-1]), None)
    return text[words[0] : end].decode()


def _rows(result: duckdb.DuckDBPyRelation | None) -> dict[str, object]:
    if result is None:
        return {"columns": [], "rows": [], "more": False}
    longest = LONGEST_PLAN if "explain_value" in result.columns else LONGEST_VALUE
    # As DuckDB's own text, since JSON holds neither every number nor every type.
    texts = (f"left(#{n + 1}::varchar, {longest + 1})" for n in range(len(result.columns)))
    rows = result.limit(MOST_ROWS + 1).project(", ".join(texts)).fetchall()
    shown = [[_shortened(value, longest) for value in row] for row in rows[:MOST_ROWS]]
    cut = {"shortened": True} if shown != [*map(list, rows[:MOST_ROWS])] else {}
    return {"columns": result.columns, "rows": shown, "more": len(rows) > MOST_ROWS} | cut


def _shortened(value: str | None, longest: int) -> str | None:
    return f"{value[:longest]}…" if value and len(value) > longest else value


def _main(database: str, seconds: str) -> None:
    # The kernel then ends this process, even if the server is gone.
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    reply = answer(database, sys.stdin.buffer.read().decode())
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    _main(*sys.argv[1:])
