"""Reads the files of a production log. A row that cannot be read is named, and passed over."""

import glob
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mtjudge.benches.files.log_rows import MESSAGES, LogRow, read_row
from mtjudge.benches.files.questions import MAX_QUESTIONS
from mtjudge.config.schema import SweepSpec
from mtjudge.config.sweep import Origin
from mtjudge.config.value_types import Unit
from mtjudge.display import counted, name_lines
from mtjudge.errors import InputError, some
from mtjudge.tables import SUFFIXES, read_rows

UNNAMED_MODEL = "assistant"
MAX_MODELS = 100
_MOST_FILES_NAMED = 10
_COUNTED = {
    "history": ("row", "Only the response is graded in {}. The replies before it are context."),
    "unfinished": ("row", "A tool call with no reply after it gets no grade of its own: {}."),
    "blank": ("message", "An assistant's blank message gets no grade of its own: {}."),
    "odd time": ("row", "The time cannot be read in {}, so the day is that of the first reading."),
}
_MARKED = ("image", "audio", "video", "attachment")


@dataclass(frozen=True)
class Log:
    rows: Sequence[LogRow]
    """These have a reply, and a model."""
    unit: Unit
    unreadable: int
    rows_in_all: int
    notices: Sequence[str]

    @property
    def models(self) -> list[str]:
        return sorted({str(row.model) for row in self.rows})

    def too_many_unreadable(self, allowed_share: float) -> str | None:
        if self.unreadable / self.rows_in_all <= allowed_share:
            return None
        return (
            f"{self.unreadable:,} of {counted(self.rows_in_all, 'row')} could not be read, so the "
            "run is incomplete. Mend them, or raise 'allow_missing' (--allow-missing)."
        )


def read_log(spec: SweepSpec, origin: Origin) -> Log:
    where, counts = origin.at("conversations"), Counter[str]()
    rows: list[LogRow] = []
    unreadable: defaultdict[Path, dict[int, str]] = defaultdict(dict)
    unanswered: defaultdict[Path, list[int]] = defaultdict(list)
    files = _files(spec.conversations or (), origin)
    for file in files:
        for line, row in _rows(file, spec.unit, counts, unreadable[file]):
            rows.append(row)
            if not row.recorded:
                unanswered[file].append(line)
            if len(rows) > MAX_QUESTIONS:
                raise InputError(
                    f"{where}: the logs hold more than {MAX_QUESTIONS:,} rows. "
                    "Give fewer files at a time; the results of the others stay."
                )
    faults = list(_faults({_shown(file): lines for file, lines in unreadable.items() if lines}))
    if not (kept := [row for row in rows if row.recorded]):
        raise InputError(
            "\n".join([*faults[1:], f"{where}: "])
            + f"there is no reply to grade in {some([*map(_shown, files)])}. Write a conversation "
            'on each line, as {"messages": [{"role": "user", "content": "Hi"}, ...]}.'
        )
    notices = [*faults, *_unanswered(unanswered), *_counted(counts)]
    notices += _on_models(kept, spec.model_name)
    usual = spec.model_name or UNNAMED_MODEL
    kept = [row if row.model else row._replace(model=usual) for row in kept]
    bad = sum(map(len, unreadable.values()))
    log = Log(kept, spec.unit, bad, len(rows) + bad, notices)
    if len(models := log.models) > MAX_MODELS:
        raise InputError(
            f"{where}: the logs name more than {MAX_MODELS} models ({some(models, 3)}). "
            "Check what their field 'model' holds."
        )
    return log


def _files(patterns: Sequence[str], origin: Origin) -> list[Path]:
    """A glob may match nothing where another does, since logs are rotated away."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        if (path := origin.path(pattern)).is_dir():
            suffixes = tuple(suffix + zipped for suffix in SUFFIXES for zipped in ("", ".gz"))
            files = [file for file in path.glob("[!.]*") if file.name.lower().endswith(suffixes)]
        elif path.exists():
            files = [path]
        elif glob.has_magic(pattern):
            within = Origin(Path(glob.escape(str(origin.folder)))).path(pattern)
            files = [*map(Path, glob.glob(str(within), recursive=True))]  # noqa: PTH207
        else:
            raise InputError(
                f"{origin.at('conversations')}: there is no file {path}. Check the path."
            )
        # A run's own log would match `*.jsonl`.
        files = [file for file in files if file == path or not _is_ours(file)]
        found |= {file.resolve(): file for file in sorted(files) if not file.is_dir()}
    if not found:
        raise InputError(
            f"{origin.at('conversations')}: no file matches {some(patterns)} in {origin.folder}. "
            "Check the path."
        )
    return list(found.values())


def _is_ours(file: Path) -> bool:
    stem = file.name.removesuffix(".log.jsonl")
    return stem != file.name and any(file.parent.glob(f"{glob.escape(stem)}.*db"))


def _rows(
    file: Path, unit: Unit, counts: Counter[str], unreadable: dict[int, str]
) -> Iterator[tuple[int, LogRow]]:
    known = {*MESSAGES, "request"}.__contains__
    for line, row in read_rows(file, known=known, skip=unreadable.__setitem__, verbatim=True):
        try:
            yield line, read_row(row, unit, counts)
        except InputError as problem:
            unreadable[line] = str(problem)
        except RecursionError:
            unreadable[line] = "it is nested hundreds of levels deep"


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _faults(unreadable: dict[str, dict[int, str]]) -> Iterator[str]:
    if unreadable:
        yield f"Left out as unreadable: {counted(sum(map(len, unreadable.values())), 'row')}."
    for file, causes in list(unreadable.items())[:_MOST_FILES_NAMED]:
        first, *others = sorted(causes)
        also = f" See also {name_lines(others)}." if others else ""
        yield f"  {file}:{first}: {causes[first]}.{also}"
    if rest := list(unreadable)[_MOST_FILES_NAMED:]:
        yield f"  The others are in {some(rest)}."


def _unanswered(lines: dict[Path, list[int]]) -> Iterator[str]:
    if lines:
        yield f"Left out for want of a reply: {counted(sum(map(len, lines.values())), 'row')}."
    for file in list(lines)[:_MOST_FILES_NAMED]:
        yield f"  {_shown(file)}: {name_lines(lines[file])}."
    if rest := list(lines)[_MOST_FILES_NAMED:]:
        yield f"  The others are in {some([*map(_shown, rest)])}."


def _counted(counts: Counter[str]) -> Iterator[str]:
    for key, (noun, sentence) in _COUNTED.items():
        if counts[key]:
            yield sentence.format(counted(counts[key], noun))
    for name in (name for name in _MARKED if counts[name]):
        noun = f"{name} clip" if name in ("audio", "video") else name
        yield f"The judge sees the mark [{name}] in place of {counted(counts[name], noun)}."


def _on_models(rows: Sequence[LogRow], given: str | None) -> Iterator[str]:
    unnamed = sum(not row.model for row in rows)
    if unnamed and not given:
        yield (
            f"No model is named in {counted(unnamed, 'row')}, so it is called '{UNNAMED_MODEL}'. "
            "For another name, give --model, or 'model_name' in a sweep."
        )
    elif given and (others := sorted({row.model for row in rows if row.model} - {given})):
        yield f"'{given}' is only for the rows that name no model. The rest name {some(others)}."
