"""FastChat's folders: data/BENCH/{question.jsonl, model_answer/, model_judgment/}."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from mtjudge.benches import question_file
from mtjudge.tables import SUFFIXES, stem

ANSWERS, JUDGMENTS, REFERENCES = "model_answer", "model_judgment", "reference_answer"
_ENDINGS = (*SUFFIXES, *(f"{suffix}.gz" for suffix in SUFFIXES))


def files_under(folder: Path) -> Iterator[Path]:
    """Those that may hold results."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != REFERENCES and name[0] != ".")
        for path in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            is_table = path.name.lower().endswith(_ENDINGS) and path.is_file()
            if is_table and stem(path) not in ("question", "judge_prompts"):
                yield path


def bench_folder_of(file: Path) -> Path | None:
    parents = _parents(file)
    for parent in parents:
        if parent.name in (ANSWERS, JUDGMENTS):
            return parent.parent
    return parents[0] if question_file.find_in(parents[0]) else None


def model_of(file: Path) -> str:
    """FastChat saves `org/name` in a folder `org`."""
    folders = [parent.name for parent in _parents(file)]
    within = folders[: folders.index(ANSWERS)] if ANSWERS in folders else []
    return name_in("/".join([*reversed(within), stem(file)]))


def judge_of(file: Path) -> str | None:
    found = re.fullmatch("(.+)_(single|pair)", stem(file))
    return name_in(found[1]) if found else None


def file_name(name: str) -> str:
    """One visible step of a path, whatever the name holds."""
    return re.sub(r'^\.|[%/\\:*?"<>|]', lambda m: quote(m[0], safe="").replace(".", "%2E"), name)


def name_in(written: str) -> str:
    return unquote(written)


def folder_name(bench: str) -> str:
    return "mt_bench" if bench == "mt-bench" else file_name(bench)


def _parents(file: Path) -> Sequence[Path]:
    return Path(os.path.normpath(file.absolute())).parents
