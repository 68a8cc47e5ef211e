"""Questions, with the prompts and references that judge them. A module for each bench."""

from collections.abc import Callable
from pathlib import Path

from mtjudge.benches import arena_hard, mt_bench, mt_bench_101, question_file
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import FROM_RESULTS
from mtjudge.errors import InputError, some, suggest

PUBLIC = mt_bench.BENCHES | mt_bench_101.BENCHES | arena_hard.BENCHES


def public_name(written: str) -> str | None:
    name = written.lower().replace("_", "-")
    return name if name in PUBLIC else None


def load_bench(
    written: str, path: Path, where: str, find_stored: Callable[[str], Bench | None]
) -> Bench:
    """The public bench that `written` names, the questions at `path`, or a stored bench."""
    if name := public_name(written):
        return PUBLIC[name].load()
    if path.is_file() or (path / "question.jsonl").is_file():
        return question_file.load(path if path.is_file() else path / "question.jsonl")
    if not (stored := find_stored(written)):
        raise InputError(
            f"{where}: '{written}' is not a known bench, and there is no file {path}. "
            + ("Check the path." if path.suffix else suggest(written, PUBLIC))
        )
    if stored.source == FROM_RESULTS and (
        bare := [q.id for q in stored.questions if not all(q.turns)]
    ):
        raise InputError(
            f"{where}: the imported files of '{written}' did not hold the text of question "
            f"{some(bare)}. Import them again with --bench QUESTION_FILE, and name that file here."
        )
    return stored
