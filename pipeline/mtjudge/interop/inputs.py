"""Which files an import reads, and the bench that each belongs to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mtjudge.benches import find_bench, question_file
from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import FROM_RESULTS
from mtjudge.config.schema import VERSIONED_NAME, Scale
from mtjudge.errors import InputError, refuse, some
from mtjudge.interop import layout
from mtjudge.interop.bench_check import fit, grown
from mtjudge.interop.file_reader import NotResultsError, read_results
from mtjudge.interop.references import without_own_references
from mtjudge.interop.result_file import ResultFile
from mtjudge.tables import SUFFIXES

_ASSUMED = "mt-bench"


class Batch(NamedTuple):
    bench: Bench
    files: list[ResultFile]


def gather(
    paths: Sequence[Path],
    bench: str | None,
    scale: Scale | None,
    find_stored: Callable[[str], Bench | None],
    notice: Callable[[str], None],
) -> list[Batch]:
    """Read and check everything, and raise every problem at once."""

    @cache
    def bench_for(folder: Path | None) -> Bench:
        if folder:
            own = question_file.find_in(folder)
            name = layout.name_in(folder.name)
            return (
                question_file.load(own, find_stored) if own else _named(name, folder, find_stored)
            )
        if not bench:
            notice(f"No --bench was given and no folder names one, so {_ASSUMED} is assumed.")
        return _named(bench or _ASSUMED, Path(bench or _ASSUMED).expanduser(), find_stored)

    problems: list[str] = []
    batches: dict[int, Batch] = {}
    for file in _read_all(paths, scale, problems, notice):
        found = bench_for(None if bench else layout.bench_folder_of(file.path))
        batches.setdefault(id(found), Batch(found, [])).files.append(file)
    fitted = [Batch(grown(found, files), files) for found, files in _joined(batches.values())]
    for batch in fitted:
        questions = {question.id: question for question in batch.bench.questions}
        problems += filter(None, (fit(f, batch.bench.name, questions) for f in batch.files))
    refuse(problems)
    path = Path(bench or "").expanduser()
    return [Batch(without_own_references(found, path, files), files) for found, files in fitted]


def _joined(batches: Iterable[Batch]) -> list[Batch]:
    """Folders of one name, with no questions in them, make one bench."""
    joined: dict[object, Batch] = {}
    for bench, files in batches:
        key = bench.name if bench.source == FROM_RESULTS else id(bench)
        joined.setdefault(key, Batch(bench, [])).files.extend(files)
    return list(joined.values())


def _named(written: str, path: Path, find_stored: Callable[[str], Bench | None]) -> Bench:
    if found := find_bench(written, path, find_stored):
        return found
    if "/" in written or written.lower().endswith((*SUFFIXES, ".gz")):
        raise InputError(f"{path}: no such file of questions. Check the path after --bench.")
    if not written.strip() or not written.isprintable() or VERSIONED_NAME.fullmatch(written):
        raise InputError(f"'{written}' cannot name a new bench. Give a plain name with --bench.")
    return Bench(written, FROM_RESULTS, [], question_file.DEFAULTS)


def _read_all(
    paths: Sequence[Path], scale: Scale | None, problems: list[str], notice: Callable[[str], None]
) -> Iterator[ResultFile]:
    for given in dict.fromkeys(paths):
        found, others = 0, []
        for path in layout.files_under(given) if given.is_dir() else [given]:
            try:
                yield read_results(path, scale)
            except InputError as problem:
                if isinstance(problem, NotResultsError) and path != given:
                    others.append(str(path.relative_to(given)))
                    continue
                problems.append(str(problem))
            found += 1
        if not found:
            problems.append(
                f"{given}: holds no answers, judgments or votes. Name a file, or FastChat's data "
                "folder."
            )
        elif others:
            notice(f"{given}: these hold no answers, judgments or votes: {some(others)}.")
