"""Questions, with the prompts and references that judge them. A module for each bench."""

from pathlib import Path

from mtjudge.benches import mt_bench, question_file
from mtjudge.benches.bench import Bench
from mtjudge.config.schema import NOT_SUPPORTED
from mtjudge.errors import InputError, suggest

_PUBLIC = {"mt-bench": mt_bench.load}
_RESERVED = ("mt-bench-101", "arena-hard-v0.1", "arena-hard-v2.0")


def load_bench(written: str, path: Path, where: str) -> Bench:
    """The public bench that `written` names, or else the questions at `path`."""
    name = written.lower().replace("_", "-")
    if name in _PUBLIC:
        return _PUBLIC[name]()
    if name in _RESERVED:
        raise InputError(f"{where}: '{name}' {NOT_SUPPORTED}. Use 'mt-bench' or a JSONL file.")
    if not path.exists():
        raise InputError(
            f"{where}: '{written}' is not a known bench, and there is no file {path}. "
            + ("Check the path." if path.suffix else suggest(written, _PUBLIC))
        )
    return question_file.load(path)
