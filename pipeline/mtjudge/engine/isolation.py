"""Keeps a process to the files of one side of a gate.

The working folder, `sys.path` and imports are led to that side's copies. If the process still opens
a file of the head's that differs, it is stopped, since its answers would hide the change.
"""

import filecmp
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from importlib.metadata import distributions
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

from mtjudge.config.locations import Checkout

_IS_COMPARING = ContextVar("is_comparing", default=False)


class Isolation:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._installed = dict(_installed_copies(checkout))
        self.breach: str | None = None
        """Why this process's answers cannot be taken for its side's."""

    def begin(self) -> None:
        """This lasts until the process ends."""
        checkout = self._checkout
        sys.path[:] = [str(checkout.own(each)) for each in sys.path]
        if inherited := os.environ.get("PYTHONPATH"):
            folders = (str(checkout.own(each)) for each in inherited.split(os.pathsep))
            os.environ["PYTHONPATH"] = os.pathsep.join(folders)
        os.chdir(checkout.own(Path.cwd()))
        os.environ["PWD"] = str(Path.cwd())
        sys.dont_write_bytecode = True
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Import this side's copy of a module, however an editable install finds the head's."""
        specs = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec = next(filter(None, specs), None)
        if not (spec and spec.has_location and spec.origin):
            return spec
        file = Path(os.path.realpath(spec.origin))
        if package := self._installed.get(file):
            raise self._stop(
                f"'{name}' is in {package}, which was installed as a copy of the head's code. "
                "Install it with `pip install -e`, so that each side imports its own"
            )
        if file in self._checkout.added:
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
        own = self._checkout.own(file)
        return spec if own == file else spec_from_file_location(name, own)

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if event not in ("open", "sqlite3.connect") or _IS_COMPARING.get():
            return
        if not isinstance(given := arguments[0], str | bytes | os.PathLike):
            return
        file = Path(os.path.realpath(os.fsdecode(given)))
        if file.parent.name == "__pycache__" and self._is_in_a_side(file):
            # Python would trust it after an edit that kept the source's size and second.
            raise FileNotFoundError(file)
        if file in self._checkout.added or self._differs(file):
            raise self._stop(
                f"the base's code opened {file}, which is the head's. Have it find its files "
                "from `__file__` or from the working folder"
            )

    def _is_in_a_side(self, file: Path) -> bool:
        is_library = "site-packages" in file.parts
        return not is_library and file.is_relative_to(self._checkout.root)

    def _differs(self, file: Path) -> bool:
        own = self._checkout.counterpart(file)
        if not (own and own.is_file() and file.is_file()):
            return False
        token = _IS_COMPARING.set(True)
        try:
            return not filecmp.cmp(file, own, shallow=False)
        finally:
            _IS_COMPARING.reset(token)

    def _stop(self, cause: str) -> Exception:
        self.breach = self.breach or cause
        return PermissionError(cause)


def _installed_copies(checkout: Checkout) -> Iterator[tuple[Path, str]]:
    """Yield the files that `pip install .` has copied out of the head, each with its package."""
    for package in distributions():
        source = json.loads(package.read_text("direct_url.json") or "{}")
        url = urlsplit(source.get("url", ""))
        is_copy = url.scheme == "file" and not source.get("dir_info", {}).get("editable")
        if is_copy and checkout.counterpart(unquote(url.path)) and package.name != "mtjudge":
            for file in package.files or ():
                yield Path(os.path.realpath(file.locate())), package.name
