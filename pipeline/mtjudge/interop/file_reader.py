"""Reads one file of results, handing each row to the format that recognises it."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mtjudge.config.files import first_bytes
from mtjudge.config.schema import Scale
from mtjudge.errors import InputError, some
from mtjudge.interop import layout
from mtjudge.interop.fields import ID_FIELDS, JUDGE_FIELDS, Fields, UnreadableError, name
from mtjudge.interop.formats import Format, all_formats
from mtjudge.interop.provenance import Provenance, judge_in
from mtjudge.interop.result_file import FileKind, Item, Note, ResultFile
from mtjudge.interop.scales import check_scale
from mtjudge.judging.rubrics import USUAL_SCALE
from mtjudge.tables import Row, read_rows

_PRECEDENCE: tuple[FileKind, ...] = "verdicts", "votes", "grades", "answers"
"""For a row that several formats recognise: a judgment often quotes the answer that it is about."""
_ROWS_TO_RECOGNISE = 100
_REPEATED = Note("duplicate", "left out", "a later row has the same key, and is taken instead")
_STRANGE = "its fields are not those of an answer, a judgment or a vote"


class NotResultsError(InputError):
    """Nothing in the file looks like a result."""


def read_results(path: Path, scale: Scale | None = None) -> ResultFile:
    """Read a file. `scale` is the user's, if any, for grades whose rows state none."""
    _refuse_a_database(path)
    file = ResultFile(path)
    authors: dict[str, Provenance] = {}
    kinds: Counter[FileKind] = Counter()
    named_after_file: list[Item] = []

    def leave_out(line: int, cause: str) -> None:
        file.rows += 1
        file.notes[Note("unreadable", "left out", cause)].append(line)

    formats, rows = _open(path, leave_out)
    row: Row = {}
    for line, row in rows:
        if not (found := _recognise(row, formats)):
            leave_out(line, _STRANGE)
            if not kinds and file.rows >= _ROWS_TO_RECOGNISE:
                break
            continue
        form, kind = found
        kinds[kind] += 1
        file.assumed_bench = file.assumed_bench or form.bench
        if (is_judged := kind in ("grades", "verdicts")) and form.named_after_file:
            _name_judge(file, line, row)
        try:
            item = form.read[kind](fields := Fields(row), None if scale == USUAL_SCALE else scale)
        except UnreadableError as problem:
            leave_out(line, str(problem))
            continue
        item.author = _author(fields, is_judged, authors)
        item.left_out |= fields.unread()
        file.rows, item.line = file.rows + 1, line
        file.items.append(item)
        named_after_file += [item] if form.named_after_file else []
        for note in dict.fromkeys(item.notes):
            file.notes[note].append(line)
    if not kinds:
        raise NotResultsError(f"{path}: {_what_it_is(file, row)}")
    file.kind = kinds.most_common(1)[0][0]
    _name_models(file, named_after_file)
    _keep_the_last_of_each_key(file)
    check_scale(file, scale)
    return file


def _open(
    path: Path, skip: Callable[[int, str], None]
) -> tuple[list[Format], Iterable[tuple[int, Row]]]:
    """Return the formats that a path's rows may be in, and the rows. A table may mix formats."""
    formats = all_formats()
    if owner := next((form for form in formats if form.owns(path)), None):
        return [owner], owner.split(path)
    columns = {*ID_FIELDS, *(column for form in formats for column in form.columns)}
    return formats, read_rows(path, known=columns.__contains__, skip=skip)


def _recognise(row: Row, formats: Sequence[Format]) -> tuple[Format, FileKind] | None:
    if _is_our_view(row):
        return None
    found = [(form, kind) for form in formats if (kind := form.recognise(row))]
    return min(found, key=lambda pair: _PRECEDENCE.index(pair[1]), default=None)


def _refuse_a_database(path: Path) -> None:
    head = first_bytes(path, 16) if path.is_file() else b""
    if head[8:12] == b"DUCK":
        other = shlex.quote(str(path))
        raise InputError(
            f"{path}: is a DuckDB database, not a file of results. To read it, give --db {other}. "
            f"To bring its results here, run 'mtjudge export DIR --db {other}' and import DIR."
        )
    if head == b"SQLite format 3\0":
        raise InputError(
            f"{path}: is an SQLite database, not a file of results. Save its rows as CSV or JSONL, "
            "and import that."
        )


def _author(row: Fields, is_judged: bool, seen: dict[str, Provenance]) -> Provenance:
    if not (id_ := str(row.get("definition_id") or "")):
        return Provenance()
    if (written := row.get("definition")) or id_ not in seen:
        seen[id_] = Provenance(id_, judge_in(str(written), id_) if is_judged else None)
    return seen[id_]


def _is_our_view(row: Row) -> bool:
    """Recognise our own views, which look like results but mix benches and versions."""
    return "bench" in row and not row.keys().isdisjoint(("call_id", "vote_key", "consistent"))


def _what_it_is(file: ResultFile, last_row: Row) -> str:
    if _is_our_view(last_row):
        return "is a view, for other tools to read. To move results, export FastChat's layout."
    if last_row:
        return (
            "holds no answers, judgments or votes in a known form. Its fields are: "
            f"{some([field[:40] for field in last_row])}. A file of questions goes after --bench."
        )
    for note, lines in file.notes.items():
        return f"no row can be read. On line {lines[0]}, {note.cause}. Check the file."
    return "is empty. Check the file."


def _name_judge(file: ResultFile, line: int, row: Row) -> None:
    if row.keys().isdisjoint(JUDGE_FIELDS) and (judge := layout.judge_of(file.path)):
        row["judge"] = judge
        cause = f"no 'judge', so it is named '{judge}' after the file"
        file.notes[Note("no_judge", "kept", cause)].append(line)


def _name_models(file: ResultFile, items: Sequence[Item]) -> None:
    """Name the model of these answers after the file, unless it pools several models."""
    answers = [item for item in items if item.entries and not item.entries[0].judge]
    stated = {item.entries[0].model for item in answers}
    pooled = len(stated - {""}) > 1 and layout.ANSWERS not in file.path.absolute().parts
    of_file = layout.model_of(file.path)
    for item in answers:
        own = item.entries[0].model
        try:
            model = name(own if pooled and own else of_file, "model_id")
        except UnreadableError as problem:
            raise InputError(f"{file.path}:{item.line}: {problem}. Rename the model.") from None
        if own and own != model:
            cause = f"the model is named '{model}' after its file, and not '{own[:80]}'"
            file.notes[Note("renamed", "kept", cause)].append(item.line)
        item.entries = [entry._replace(model=model) for entry in item.entries]


def _keep_the_last_of_each_key(file: ResultFile) -> None:
    """Drop each row that a later one repeats. Votes all stay, since a voter may vote twice."""
    kept: dict[object, Item] = {}
    for position, item in enumerate(file.items):
        key: object = position
        for entry in item.entries[:1]:
            models = frozenset((entry.model, entry.opponent))
            key = item.question_id, entry.judge, models, entry.judge and entry.turn
        if earlier := kept.pop(key, None):
            file.notes[_REPEATED].append(earlier.line)
        kept[key] = item
    file.items = list(kept.values())
