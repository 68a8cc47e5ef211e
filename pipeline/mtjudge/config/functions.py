"""Finds a user's Python function, and takes its digest. Nothing here runs any of their code."""

import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType
from typing import Any

from mtjudge.config.definitions import digest
from mtjudge.config.files import MEGABYTE, read_bytes
from mtjudge.config.locations import Isolated, Location
from mtjudge.config.sweep import Origin
from mtjudge.errors import InputError

_FORM = "FILE:FUNCTION or MODULE:FUNCTION, such as 'bot.py:answer'"


def identify(function: object, origin: Origin) -> tuple[str, str]:
    """Return the function's name, and a digest that changes when its file is edited."""
    if callable(function):
        return _identify_given(function)
    found = locate(function, origin)
    return found.name, found.digest


def locate(written: object, origin: Origin) -> Location:
    folder = origin.folder
    own: Callable[[str], Path] = Path
    if isinstance(written, Isolated):
        folder, own = written.sweep_folder, written.checkout.own
        written = written.written
    place, _, name = written.strip().rpartition(":") if isinstance(written, str) else ("", "", "")
    if not place or not _is_dotted(name):
        raise InputError(f"a function is written as {_FORM}.")
    module = place if _is_dotted(place) and not place.endswith(".py") else None
    file = _file_of(module, folder, own) if module else Origin(folder).path(place)
    return Location(file, module, name, read_bytes(file, 16 * MEGABYTE))


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _file_of(module: str, folder: Path, own: Callable[[str], Path]) -> Path:
    """`importlib.util.find_spec` would import the packages that hold the module."""
    top, *inner = module.split(".")

    def find(name: str, folders: Iterable[str]) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(own(each)) for each in folders])

    spec = find(top, [str(folder), *sys.path])
    spec = spec or next(filter(None, (each.find_spec(top, None) for each in sys.meta_path)), None)
    for name in inner:
        spec = spec and find(name, spec.submodule_search_locations or ())
    if not spec or not spec.has_location or not spec.origin:
        raise InputError(
            f"there is no module '{module}' beside the sweep, or installed. "
            "Install it, or name its file, as in 'bot.py:answer'."
        )
    return own(spec.origin)


def _identify_given(function: Callable[..., Any]) -> tuple[str, str]:
    bound: list[object] = []
    while isinstance(function, partial):
        arguments = [*enumerate(function.args), *function.keywords.items()]
        bound += [each for each in arguments if isinstance(each[1], str | int | float | None)]
        function = function.func
    function = inspect.unwrap(function)
    own = function if inspect.isroutine(function) else type(function).__call__
    name, code = own.__qualname__, getattr(own, "__code__", None)
    of_file = None
    with suppress(InputError):  # A notebook's function has no file.
        file = Path(code.co_filename if code else "")
        of_file = Location(file, None, name, read_bytes(file, 16 * MEGABYTE)).digest
    if of_file and not bound and "<" not in name:
        return name, of_file
    # One file may hold several lambdas, or inner functions of one name.
    return name, digest([of_file, bound, _described(code)])


def _described(code: object) -> object:
    """Describe compiled code in the same way in every process, and on whatever line it stands."""
    if isinstance(code, CodeType):
        return [code.co_code.hex(), code.co_names, [*map(_described, code.co_consts)]]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
