"""The folders that FastChat, Arena-Hard and others share, and the names that a path gives.

A bench's folder holds `question.jsonl`, `model_answer/` and `model_judgment/`.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from mtjudge.benches import question_file
from mtjudge.tables import SUFFIXES, stem

ANSWERS, JUDGMENTS, REFERENCES = "model_answer", "model_judgment", "reference_answer"
_ENDINGS = (*SUFFIXES, *(f"{suffix}.gz" for suffix in SUFFIXES))


def files_under(
    folder: Path, is_owned: Callable[[Path], object] = lambda _: None
) -> Iterator[Path]:
    """Yield the tables that may hold results, and any file or folder that a format owns."""
    for parent, folders, names in os.walk(folder):
        if is_owned(Path(parent)):
            folders.clear()
            yield Path(parent)
            continue
        folders[:] = sorted(name for name in folders if name != REFERENCES and name[0] != ".")
        for path in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            is_table = path.name.lower().endswith(_ENDINGS) and path.is_file()
            if (is_table and stem(path) not in ("question", "judge_prompts")) or is_owned(path):
                yield path


def bench_folder(bench_name: str) -> Path:
    return Path("data", bench_name)


def bench_folder_of(file: Path) -> Path | None:
    parents = _parents(file)
    for parent in parents:
        if parent.name in (ANSWERS, JUDGMENTS):
            return parent.parent
    return parents[0] if question_file.find_in(parents[0]) else None


def model_of(file: Path) -> str:
    """Return the model that a file is named after. FastChat saves `org/name` in a folder `org`."""
    folders = [parent.name for parent in _parents(file)]
    within = folders[: folders.index(ANSWERS)] if ANSWERS in folders else []
    return unquote("/".join([*reversed(within), stem(file)]))


def judge_of(file: Path) -> str | None:
    found = re.fullmatch("(.+)_(single|pair)", stem(file))
    return unquote(found[1]) if found else None


def file_name(name: str) -> str:
    """Escape a name so that it is one part of a path, and not a hidden one."""
    return re.sub(r'^\.|[%/\\:*?"<>|]', lambda m: quote(m[0], safe="").replace(".", "%2E"), name)


def _parents(file: Path) -> Sequence[Path]:
    return Path(os.path.normpath(file.absolute())).parents
