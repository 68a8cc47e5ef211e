"""Imports a user's functions afresh in each run, with the modules that lie beside them."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from types import ModuleType

from mtjudge.config.locations import Location
from mtjudge.engine.user_code import Function
from mtjudge.errors import suggest

# What earlier runs of this process imported may since have been edited, and is imported again.
_folders: set[Path] = set()
_not_ours: set[str] = set()
"""The calling program had imported these from one of the folders, so they are left alone."""
_digests: dict[str, str] = {}


class UserModules:
    """Imports each file once in a run."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}
        self._entered: list[Path] = []

    def function(self, location: Location, sweep_folder: Path) -> Function:
        if location.file not in self._modules:
            with self._only_from(sweep_folder if location.module else location.file.parent):
                self._modules[location.file] = _import(location)
        module = self._modules[location.file]
        try:
            function = reduce(getattr, location.name.split("."), module)
        except AttributeError:
            own = [name for name, value in vars(module).items() if inspect.isfunction(value)]
            advice = suggest(location.name, own)
            raise LookupError(f"{location.file.name} has no '{location.name}'. {advice}") from None
        if not callable(function):
            raise TypeError(f"'{location.name}' is not a function")
        return function

    def close(self) -> None:
        """Take the folders off the path, or a later run would import from them by mistake."""
        for folder in self._entered:
            with suppress(ValueError):  # The user's code has changed the path.
                sys.path.remove(str(folder))

    @contextmanager
    def _only_from(self, folder: Path) -> Iterator[None]:
        """Put only this folder on the path. Two bots may each have their own `retriever.py`."""
        self.close()
        if [folder] != self._entered[-1:]:
            _forget_modules()
            self._entered = [*(each for each in self._entered if each != folder), folder]
        if folder not in _folders:
            _folders.add(folder)
            _not_ours.update(n for n, m in list(sys.modules.items()) if _is_beside(n, m))
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()
        try:
            yield
        finally:
            # The other functions may still import within a call.
            sys.path[1:1] = map(str, reversed(self._entered[:-1]))


def _forget_modules() -> None:
    for name, module in list(sys.modules.items()):
        if name not in _not_ours and _is_beside(name, module):
            # A package without an `__init__.py` has no file, but it holds on to its modules.
            while name and name not in _not_ours:
                sys.modules.pop(name, None)
                name = name.rpartition(".")[0]


def _is_beside(name: str, module: ModuleType) -> bool:
    """Say whether a module was found in one of the functions' folders."""
    top, file = name.partition(".")[0], inspect.getattr_static(module, "__file__", None)
    places = (f"{folder / top}{end}" for folder in _folders for end in (".py", "/"))
    return isinstance(file, str) and file.startswith(tuple(places))


def _import(location: Location) -> ModuleType:
    if name := location.module:
        if _digests.get(name, location.digest) != location.digest:
            sys.modules.pop(name, None)
        _digests[name] = location.digest
        return importlib.import_module(name)
    # The very bytes that were hashed are run, since a cached .pyc may be from before an edit.
    name = location.file.stem
    module = ModuleType(f"{name}_{location.digest}" if name in sys.modules else name)
    module.__file__ = str(location.file)
    sys.modules[module.__name__] = module
    exec(compile(location.code, location.file, "exec", dont_inherit=True), vars(module))
    return module
