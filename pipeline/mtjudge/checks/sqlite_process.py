"""Runs SQL that nobody trusts, on one table in memory, in a process that ends with the job.

Only a process can be held to a limit of memory, or stopped inside one of SQLite's functions. This
file is also that process's script, so it imports only the standard library.
"""

import faulthandler
import hashlib
import json
import os
import random
import sqlite3
import sys
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

ERROR = "Error: "
SECONDS = 10
# Unlike a time, a number of instructions is the same on every machine.
_THOUSANDS_OF_INSTRUCTIONS = 10_000
_MEGABYTES, _LONGEST_VALUE, _MOST_COLUMNS, _LONGEST_RESULT = 64, 100_000, 200, 8000
_NOW = "2024-01-01 00:00:00"
_CLOCKS = "date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"
_PRAGMAS = "table_info", "table_xinfo", "table_list", "index_list", "foreign_key_list"
_FORBIDDEN_FUNCTIONS = "load_extension", "fts3_tokenizer"


def play(table: dict[str, Any], statements: Sequence[str]) -> tuple[list[str], str | None]:
    """Return each statement's result on a fresh table, and the table's hash if it is still there.

    Raise TimeoutError if they take too long, and another OSError if the process fails.
    """
    import subprocess  # The script starts faster without it.

    done = subprocess.run(
        [sys.executable, "-I", "-S", __file__],
        input=json.dumps([table, statements, SECONDS]).encode(),
        capture_output=True,
        check=False,
        env=os.environ | {"TZ": "UTC"},
        start_new_session=True,  # Ctrl-C lets the steps that are under way finish.
    )
    if done.stderr.startswith(b"Timeout"):
        raise TimeoutError(f"the SQL took more than {SECONDS} s")
    if done.returncode:
        raise ChildProcessError(f"SQLite's process ended with the status {done.returncode}")
    results, table_hash = json.loads(done.stdout)
    return results, table_hash


def _quoted(name: str) -> str:
    """SQLite would take an unknown name in double quotes for text."""
    return "`" + name.replace("`", "``") + "`"


def _open(name: str, columns: list[str], rows: list[list[str]]) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.text_factory = lambda text: text.decode(errors="replace")
    db.execute("pragma temp_store = memory")
    db.execute(f"pragma hard_heap_limit = {_MEGABYTES << 20}")
    typed = ", ".join(f"{_quoted(column)} text collate nocase" for column in columns)
    db.execute(f"create table {_quoted(name)} ({typed})")
    db.executemany(f"insert into {_quoted(name)} values ({','.join('?' * len(columns))})", rows)
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
    db.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, _MOST_COLUMNS)
    db.set_authorizer(_authorise)
    _make_repeatable(db)
    return db


def _authorise(action: int, first: str | None, second: str | None, *_: object) -> int:
    is_denied = (
        action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_CREATE_VTABLE)  # VACUUM attaches too.
        or (action == sqlite3.SQLITE_PRAGMA and str(first).lower() not in _PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and second in _FORBIDDEN_FUNCTIONS)
    )
    return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK


def _make_repeatable(db: sqlite3.Connection) -> None:
    """Seed chance and stop the clock, so that the same statements leave the same table."""
    chance, plain = random.Random(0), sqlite3.connect(":memory:")

    def at_a_fixed_time(name: str, *given: Any) -> Any:
        values = [*given] if given[name == "strftime" :] else [*given, _NOW]
        values = [_NOW if str(each).lower() == "now" else each for each in values]
        return plain.execute(f"select {name}({','.join('?' * len(values))})", values).fetchone()[0]

    def blob(size: int) -> bytes:
        return chance.randbytes(min(max(1, size), _LONGEST_VALUE + 1))

    db.create_function("random", 0, lambda: chance.getrandbits(64) - 2**63)
    db.create_function("randomblob", 1, blob)
    for name in _CLOCKS:
        db.create_function(name, -1, partial(at_a_fixed_time, name))
    for word, name in ("date", "date"), ("time", "time"), ("timestamp", "datetime"):
        db.create_function(f"current_{word}", 0, partial(at_a_fixed_time, name))


def _execute(db: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    thousands = count()
    db.set_progress_handler(lambda: next(thousands) > _THOUSANDS_OF_INSTRUCTIONS, 1000)
    return db.execute(statement)


def _result(db: sqlite3.Connection, statement: str) -> str:
    shown, size = [], 0
    try:
        for row in _execute(db, statement):
            shown.append(repr(row))
            if (size := size + len(shown[-1]) + 2) > _LONGEST_RESULT:
                text = f"[{', '.join(shown)}"[:_LONGEST_RESULT]
                return f"{text}\n[Cut off at {_LONGEST_RESULT:,} characters.]"
    except MemoryError:
        return f"{ERROR}the statement needs more than {_MEGABYTES} MB"
    except (sqlite3.Error, ValueError) as error:
        said = "the statement ran for too long" if str(error) == "interrupted" else str(error)
        return ERROR + said[:_LONGEST_RESULT]
    return f"[{', '.join(shown)}]"


def _hash(db: sqlite3.Connection, name: str, columns: list[str]) -> str | None:
    """Hash the rows as AgentBench does, in whatever order they are."""

    def md5(text: str) -> str:
        return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()

    try:
        rows = _execute(db, f"select {', '.join(map(_quoted, columns))} from {_quoted(name)}")
        joined = (",".join(str(cell) for cell in row if cell is not None) for row in rows)
        return md5(",".join(sorted(md5(row)[:5] for row in joined)))
    except (sqlite3.Error, MemoryError):
        return None


def _main() -> None:
    table, statements, seconds = json.load(sys.stdin)
    faulthandler.dump_traceback_later(seconds, exit=True)  # This holds even if the run is killed.
    db = _open(**table)
    results = [_result(db, statement) for statement in statements]
    json.dump([results, _hash(db, table["name"], table["columns"])], sys.stdout)


if __name__ == "__main__":
    _main()
