"""What a file format must provide, and the table of formats.

To add a format, write a module here that defines `FORMAT`, and add a line to `FORMATS`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `mtjudge --help` reads the table, and must load no large library.
    from mtjudge.config.value_types import Scale
    from mtjudge.interop.fields import Fields
    from mtjudge.interop.result_file import FileKind, Item
    from mtjudge.store.reader import Reader
    from mtjudge.tables import Row

FORMATS: dict[str, str | None] = {
    "fastchat": "FastChat's layout",
    "arena-hard": None,
    "inspect": None,
    "tau-bench": None,
    "agentbench": None,
    "votes": None,
    "ballots": None,
    "answer-sheet": None,
    "gaia": "a submission to GAIA",
    "structflow": None,
    "alpaca-eval": "AlpacaEval's outputs and annotations",
    "parquet": "every view",
}
"""Each format's name, with what `export --format NAME` writes, or None if it is only read."""


@dataclass(frozen=True)
class Format:
    """How one format is recognised, read and written. A format sets only the parts that it has."""

    recognise: Callable[[Row], FileKind | None] = lambda _: None
    """Return the kind of result that a row holds, or None if the row is not in this format."""
    read: Mapping[FileKind, Callable[[Fields, Scale | None], Item]] = field(default_factory=dict)
    """The reader of each kind of row. Its second argument is the user's `--scale`."""
    columns: Collection[str] = ()
    """Its field names, by which the header of a sheet is told from a title."""
    bench: str = "mt-bench"
    """The bench that is assumed when neither the user nor a folder names one, if any is."""
    named_after_file: bool = False
    """Whether a file's name is that of its model, or of its judge if the rows name none."""

    owns: Callable[[Path], bool] = lambda _: False
    """Tell whether a path is one of this format's documents or folders, rather than a table."""
    split: Callable[[Path], Iterable[tuple[int, Row]]] = lambda _: ()
    """Return the numbered rows of such a path. They are then recognised and read like others."""

    write: Callable[[Reader, str | None, Path], dict[Path, int]] = lambda *_: {}
    """Write one bench, or all of them, into a folder, and return each file's number of rows."""
    subfolder: str = ""
    """The folder that it writes into, within the one that the user names."""
    superseded: Callable[[Collection[Path]], list[Path]] = lambda _: []
    """Return the files of an earlier export that the given new ones replace under other names."""


def load_format(name: str) -> Format:
    found: Format = import_module(f"{__name__}.{name.replace('-', '_')}").FORMAT
    return found


def all_formats() -> list[Format]:
    return list(map(load_format, FORMATS))


def owner_of(path: Path) -> Format | None:
    return next((form for form in all_formats() if form.owns(path)), None)


def writable() -> dict[str, str]:
    """Return the formats that `export` takes, with what each one writes."""
    return {name: writes for name, writes in FORMATS.items() if writes}
