"""Finds the public benches, which are those that any module here lists in its `BENCHES`."""

from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from mtjudge.benches.bench import PublicBench


@cache
def public_benches() -> dict[str, PublicBench]:
    found = iter_modules([str(Path(__file__).parent)], prefix=f"{__package__}.")
    modules = [import_module(module.name) for module in found]
    return {name: b for module in modules for name, b in getattr(module, "BENCHES", {}).items()}


def find_public(written: str) -> PublicBench | None:
    return public_benches().get(written.lower().replace("_", "-"))
