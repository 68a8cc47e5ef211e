"""Benches: questions, with the prompts and references that judge them.

Each public bench is a module that defines `BENCHES`. A user's file is loaded by `question_file`.
"""

from pathlib import Path

from mtjudge.benches import gaia, question_file
from mtjudge.benches.bench import Bench, find_public, public_benches
from mtjudge.benches.question_file import FindStored
from mtjudge.config.definitions import FROM_RESULTS
from mtjudge.errors import InputError, some, suggest


def find_bench(written: str, path: Path, stored: FindStored) -> Bench | None:
    """Return the public bench that `written` names, the questions at `path`, or a stored bench."""
    if public := find_public(written):
        return public.load()
    if metadata := gaia.find_in(path):
        return gaia.load(metadata)
    if file := path if path.is_file() else question_file.find_in(path):
        return question_file.load(file, stored)
    return stored(written)


def load_bench(written: str, path: Path, where: str, find_stored: FindStored) -> Bench:
    """Return a bench that can be run, or say why there is none."""
    if not (bench := find_bench(written, path, find_stored)):
        is_path = path.suffix[1:].isalpha()
        hint = "Check the path." if is_path else suggest(written, public_benches())
        if written.lower() == gaia.NAME:
            hint = "GAIA is never fetched. Download it, and name its folder '2023/validation' here."
        raise InputError(
            f"{where}: '{written}' is not a known bench, and there is no file {path}. {hint}"
        )
    bare = [question.id for question in bench.questions if not all(question.turns)]
    if bare and bench.source == FROM_RESULTS:
        raise InputError(
            f"{where}: the imported files of '{written}' did not hold the text of question "
            f"{some(bare)}. Import them again with --bench QUESTION_FILE, and name that file here."
        )
    return bench
