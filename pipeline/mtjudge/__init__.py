"""Judge chat models with other models, and query the results with SQL."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mtjudge.api.database import Database, connect
    from mtjudge.api.probing import probe_verbosity
    from mtjudge.api.rejudging import rejudge
    from mtjudge.api.rows import Rows
    from mtjudge.api.running import Run, plan, run, run_async
    from mtjudge.config.sweep import Sweep
    from mtjudge.errors import Error, InputError

__all__ = [
    "Database",
    "Error",
    "InputError",
    "Rows",
    "Run",
    "Sweep",
    "connect",
    "plan",
    "probe_verbosity",
    "rejudge",
    "run",
    "run_async",
]

# Imported on first use, so that `mtjudge --help` and Ray's workers load only what they need.
_HOMES = {
    "Database": "api.database",
    "Error": "errors",
    "InputError": "errors",
    "Rows": "api.rows",
    "Run": "api.running",
    "Sweep": "config.sweep",
    "connect": "api.database",
    "plan": "api.running",
    "probe_verbosity": "api.probing",
    "rejudge": "api.rejudging",
    "run": "api.running",
    "run_async": "api.running",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mtjudge' has no attribute {name!r}")
    return getattr(import_module(f"mtjudge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
