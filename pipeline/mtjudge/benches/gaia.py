"""GAIA (Mialon et al., 2023), read from the user's own copy, since it may not be passed on."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mtjudge.benches.bench import Bench
from mtjudge.benches.files import cells
from mtjudge.benches.files.image_files import ImageFiles
from mtjudge.benches.prompts import GENERAL_PROMPTS
from mtjudge.config.definitions import BenchDefaults, Question
from mtjudge.errors import InputError, refuse
from mtjudge.tables import Row, read_rows

NAME = "gaia"
MARKER = "FINAL ANSWER:"
WITHHELD = "?"
"""The test split has this in place of each answer."""
MAX_DOCUMENT_BYTES = 100_000

_FIELDS = {"task_id", "question", "level"}
_LEVELS = "1", "2", "3"
_PLACES = ".", "validation", "2023/validation"
_METADATA = "metadata.parquet", "metadata.jsonl"
_IS_METADATA = re.compile(r"metadata(\..+)?\.(jsonl|parquet)", re.IGNORECASE).fullmatch
_TEXT = ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".jsonld", ".xml", ".py", ".pdb"
# Any change to this makes users pay again for their answers.
_INSTRUCTION = (
    f"Work the question out, and end your reply with one line: '{MARKER} ' and then your answer. "
    "It is compared with the right one as it stands, so give only a number, the fewest words that "
    "will do, or a list of those with commas between. Unless the question asks otherwise, write "
    "numbers in digits with no units or thousands separators, and use no articles or abbreviations."
)
_DEFAULTS = BenchDefaults(
    prompts=GENERAL_PROMPTS,
    scale=(1, 10),
    answer_params={"temperature": 0, "max_tokens": 4096},
    category_temperatures={},
    judge_params={"temperature": 0, "max_tokens": 2048},
    check="gaia",
    file_column="file_name",
    needs_tools=True,
)


def find_in(path: Path) -> Path | None:
    """Return the metadata file that a path means: the file itself, its split or the data set."""
    within = (path / place / name for place in _PLACES for name in _METADATA)
    files = [path] if path.is_file() else filter(Path.is_file, within)
    for file in (file for file in files if _IS_METADATA(file.name)):
        for _, row in read_rows(file, known=_FIELDS.__contains__, titles=True):
            return file if row.keys() >= _FIELDS else None
    return None


def load(path: Path) -> Bench:
    folder = Path(os.path.realpath(path.parent))
    images, questions, problems = ImageFiles(folder), dict[str, Question](), []
    for line, row in read_rows(path, known=_FIELDS.__contains__):
        try:
            question = _question(row)
            if question.id in questions:
                raise InputError(f"the task_id {question.id} is used twice. Delete one row.")
            if name := cells.text("file_name", row.get("file_name")):
                question = _with_file(question, name, folder, images)
            questions[question.id] = question
        except InputError as problem:
            problems.append(f"{path}:{line}: {problem}")
    refuse(problems)
    is_test = not any(question.reference for question in questions.values())
    name, defaults = NAME + "-test" * is_test, _DEFAULTS.model_copy(update={"unscored": is_test})
    notice = f"{path}: is read as the bench '{name}', with each level as a category."
    return Bench(name, NAME, [*questions.values()], defaults, [notice], folder=folder)


def _question(row: Row) -> Question:
    """The annotator's notes give the answer away, so they are not even stored."""
    id_, asked, level, answer = (
        (cells.text(name, row.get(name)) or "").strip()
        for name in ("task_id", "question", "level", "final_answer")
    )
    if not (id_ and asked):
        raise InputError("'task_id' or 'Question' is blank. Restore the row, or delete it.")
    if (level := level.removesuffix(".0")) not in _LEVELS:
        raise InputError("'Level' is not 1, 2 or 3. Restore the row, or delete it.")
    reference = () if answer in ("", WITHHELD) else (answer,)
    return Question(id_, level, (asked,), reference, _INSTRUCTION)


def _with_file(question: Question, name: str, folder: Path, images: ImageFiles) -> Question:
    """The question names the file by its digest, so an edit asks it again and a move does not."""
    path = _inside(folder, name)
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            opening = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"'{name}' cannot be read: {error.strerror}. Check the file.") from None
    if opening.startswith(b"version https://git-lfs"):
        raise InputError(f"'{name}' is only Git LFS's pointer to the file. Run 'git lfs pull'.")
    asked = f"{question.turns[0]}\n\nAttached file: {name} (SHA-256 {digest[:12]})"
    question = replace(question, turns=(asked,), meta={"file_name": name})
    # A file that no chat model can take still goes to a function, and a run counts such files.
    with suppress(InputError, UnicodeDecodeError):
        if path.suffix.lower() not in _TEXT:
            return replace(question, images=images.read([[name]]))
        if len(opening) <= MAX_DOCUMENT_BYTES and b"\0" not in opening:
            return replace(question, context=(opening.decode("utf-8-sig"),))
    return question


def _inside(folder: Path, name: str) -> Path:
    # Links are followed first, so that none leads out of the folder.
    path = Path(os.path.realpath(folder / name)) if name.isprintable() else folder
    if not path.is_relative_to(folder):
        raise InputError(
            f"{name!r} leads outside {folder}. Copy the file there. Hugging Face's cache holds "
            "only links, so download with --local-dir."
        )
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if a name is too long.)
        raise InputError(f"{name!r} is not a file in {folder}. Download the whole folder.")
    if _IS_METADATA(path.name):
        raise InputError(f"{name!r} holds the answers, and is no attachment. Mend 'file_name'.")
    return path
