"""Judge chat models with other models, and query the results with SQL."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mtjudge.api.database import Database, connect
    from mtjudge.api.doctor import doctor
    from mtjudge.api.gate.run import Gated, gate
    from mtjudge.api.probes.contamination import probe_contamination
    from mtjudge.api.probes.qualifying import qualify
    from mtjudge.api.probes.verbosity import probe_verbosity
    from mtjudge.api.rejudging import plan_rejudge, rejudge
    from mtjudge.api.rows import Rows
    from mtjudge.api.running import Run, plan, run, run_async
    from mtjudge.config.sweep import Sweep
    from mtjudge.errors import Error, InputError

__all__ = ["Database", "Error", "Gated", "InputError", "Rows", "Run", "Sweep"]
__all__ += ["connect", "doctor", "gate", "plan", "probe_verbosity", "rejudge", "run", "run_async"]
__all__ += ["plan_rejudge", "probe_contamination", "qualify"]

# Each is imported on first use, so that `mtjudge --help` and Ray's workers load little.
_MODULES = {
    "api.probes.contamination": ("probe_contamination",),
    "api.database": ("Database", "connect"),
    "api.doctor": ("doctor",),
    "api.gate.run": ("Gated", "gate"),
    "api.probes.verbosity": ("probe_verbosity",),
    "api.probes.qualifying": ("qualify",),
    "api.rejudging": ("plan_rejudge", "rejudge"),
    "api.rows": ("Rows",),
    "api.running": ("Run", "plan", "run", "run_async"),
    "config.sweep": ("Sweep",),
    "errors": ("Error", "InputError"),
}


def __getattr__(name: str) -> object:
    for module in (module for module, names in _MODULES.items() if name in names):
        return getattr(import_module(f"mtjudge.{module}"), name)
    raise AttributeError(f"module 'mtjudge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
