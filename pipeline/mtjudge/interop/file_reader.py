"""Reads one file of results, handing each row to its format, and checks its scale of scores."""

import hashlib
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from mtjudge.config.files import first_bytes
from mtjudge.config.value_types import Scale, read_scale
from mtjudge.display import counted
from mtjudge.errors import InputError, some
from mtjudge.interop import layout
from mtjudge.interop.fields import ID_FIELDS, JUDGE_FIELDS, Fields, UnreadableError, name
from mtjudge.interop.formats import Format, all_formats, owner_of
from mtjudge.interop.provenance import Provenance, judge_in
from mtjudge.interop.result_file import FileKind, Item, Note, NotResultsError, ResultFile
from mtjudge.judging.rubrics import USUAL_SCALE
from mtjudge.tables import Row, read_rows

_PRECEDENCE: tuple[FileKind, ...] = "verdicts", "votes", "grades", "answers"
"""For a row that several formats recognise: a judgment often quotes the answer that it is about."""
_ROWS_TO_RECOGNISE = 100
_REPEATED = Note("duplicate", "left out", "a later row has the same key, and is taken instead")
_STRANGE = "its fields are not those of an answer, a judgment or a vote"
_ASKED = re.compile(r"scale (?:of|from) (\d{1,3}) ?(?:to|-) ?(\d{1,3})\b", re.IGNORECASE)
_ENOUGH_TO_TELL = 20
_COMMON_TOPS = 1, 5, 10, 100


def read_results(path: Path, scale: Scale | None = None, model: str | None = None) -> ResultFile:
    """Read a file. `scale` is for grades whose rows state none, and `model` names the answers."""
    _refuse_a_database(path)
    file = ResultFile(path, _sha256(path))
    authors: dict[str, Provenance] = {}
    kinds: Counter[FileKind] = Counter()
    named_after_file: list[Item] = []

    def leave_out(line: int, cause: str) -> None:
        file.rows += 1
        file.notes[Note("unreadable", "left out", cause)].append(line)

    formats = [owner] if (owner := owner_of(path)) else all_formats()  # A table may mix formats.
    columns = {*ID_FIELDS, *(column for form in formats for column in form.columns)}
    is_known = columns.__contains__
    rows = owner.split(path) if owner else read_rows(path, known=is_known, skip=leave_out)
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
            item = form.read[kind](fields := Fields(row), scale)
        except UnreadableError as problem:
            leave_out(line, str(problem))
            continue
        item.author = _author(fields, is_judged, authors)
        item.left_out |= fields.unread()
        file.rows, item.line = file.rows + 1, line
        file.items.append(item)
        file.named_bench = file.named_bench or item.bench
        named_after_file += [item] if form.named_after_file or _is_nameless(item) else []
        for note in dict.fromkeys(item.notes):
            file.notes[note].append(line)
    if not kinds:
        raise NotResultsError(f"{path}: {_what_it_is(file, row)}")
    file.kind = kinds.most_common(1)[0][0]
    if model:
        _give_name(file, model)
    else:
        _name_models(file, named_after_file)
    _keep_the_last_of_each_key(file)
    _join_turns(file)
    _check_scale(file, scale)
    return file


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
            f"{some([field[:40] for field in last_row])}. A sheet of answers needs 'id' and "
            "'answer'. A file of questions goes after --bench."
        )
    for note, lines in file.notes.items():
        return f"no row can be read. On line {lines[0]}, {note.cause}. Check the file."
    return "is empty. Check the file."


def _name_judge(file: ResultFile, line: int, row: Row) -> None:
    if row.keys().isdisjoint(JUDGE_FIELDS) and (judge := layout.judge_of(file.path)):
        row["judge"] = judge
        cause = f"no 'judge', so it is named '{judge}' after the file"
        file.notes[Note("no_judge", "kept", cause)].append(line)


def _is_nameless(item: Item) -> bool:
    return any(not entry.model for entry in item.entries)


def _takes_a_name(item: Item) -> bool:
    """A judgment names its own model, unless its format has no field for that."""
    return bool(item.entries) and (not item.entries[0].judge or _is_nameless(item))


def _give_name(file: ResultFile, model: str) -> None:
    answers = list(filter(_takes_a_name, file.items))
    if len(stated := sorted({item.entries[0].model for item in answers} - {""})) > 1:
        raise InputError(
            f"{file.path}: holds the answers of {some(stated)}, so --model would mix them. "
            "Leave it out."
        )
    file.is_named_by_user = bool(answers)
    for item in answers:
        item.entries = [entry._replace(model=model) for entry in item.entries]


def _name_models(file: ResultFile, items: Sequence[Item]) -> None:
    """Name the model of these answers after the file, unless it pools several models."""
    answers = list(filter(_takes_a_name, items))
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
            key = (
                item.question_id,
                entry.judge,
                models,
                entry.sample,
                (entry.judge or item.is_one_turn) and entry.turn,
            )
        if earlier := kept.pop(key, None):
            file.notes[_REPEATED].append(earlier.line)
        kept[key] = item
    file.items = list(kept.values())


def _join_turns(file: ResultFile) -> None:
    """Make one item of the rows that hold the turns of one conversation."""
    whole: dict[tuple[str, str], Item] = {}
    for item in (item for item in file.items if item.is_one_turn):
        first = whole.setdefault((item.question_id, item.entries[0].model), item)
        if first is not item:
            first.entries = sorted([*first.entries, *item.entries], key=lambda entry: entry.turn)
            first.asked |= item.asked
            first.left_out |= item.left_out
            first.rows, item.rows = first.rows + 1, 0
    file.items = [item for item in file.items if item.rows]


def stated_model(written: str | None) -> str | None:
    try:
        return None if written is None else name(written, "--model")
    except UnreadableError as problem:
        raise InputError(f"{problem}. Give a name, such as 'bot'.") from None


def stated_scale(written: object) -> Scale | None:
    try:
        return None if written is None else read_scale(written)
    except ValueError:
        raise InputError("the scale must be the lowest and highest score, as in 0-100.") from None


def _check_scale(file: ResultFile, stated: Scale | None) -> None:
    """Refuse a judge's scores if they show another scale: a mean of those that fit would mislead.

    A few scores off the scale are only slips. If the scale is known, most must be off it.
    """
    by_judge: defaultdict[str, list[Item]] = defaultdict(list)
    for item in (item for item in file.items if item.scores):
        by_judge[item.entries[0].judge].append(item)
    low, high = stated or USUAL_SCALE
    for items in by_judge.values():
        scores = [score for item in items for score in item.scores]
        off = [item.line for item in items for score in item.scores if not low <= score <= high]
        asked = None if stated else _asked_for(items)
        is_known = stated is not None or asked == USUAL_SCALE
        asked = None if is_known else asked
        if off and (len(off) * 2 > len(scores) if is_known else asked or _are_not_slips(scores)):
            top = next((top for top in _COMMON_TOPS if max(scores) <= top), max(scores))
            ends = asked or (min(0, *scores), top)
            raise InputError(
                f"{file.path}:{off[0]}: the scores run from {min(scores):g} to {max(scores):g}, "
                f"with {len(off):,} of {counted(len(scores), 'score')} off the scale of {low:g} "
                f"to {high:g}. Give their scale, as in --scale {ends[0]:g}-{ends[1]:g}."
                + ("" if stated else f" If those are only slips, give --scale {low:g}-{high:g}.")
            )
        if asked or (not is_known and len(scores) >= _ENOUGH_TO_TELL and max(scores) <= high / 2):
            sign = "the prompt asks for {:g} to {:g}".format(*asked) if asked else "none is above 5"
            cause = f"the scores are taken as 1 to 10, but {sign}; for another range, use --scale"
            file.notes[Note("doubtful_scale", "kept", cause)] += [item.line for item in items]


def _are_not_slips(scores: list[float]) -> bool:
    """Tell another scale from a judge of 1 to 10, who may give a 0 but gives high scores too."""
    low, high = USUAL_SCALE
    above, below = sum(score > high for score in scores), sum(score < low for score in scores)
    # One published file of MT-Bench grades has a zero in every ninth row.
    is_many = above + below >= min(len(scores) / 3, 2 + len(scores) / 7)
    is_many = is_many or above >= 2 + len(scores) / 20
    return is_many or max(scores) <= high / 2


def _asked_for(items: list[Item]) -> Scale | None:
    """Return the scale that most prompts name. FastChat's name it only in the first turn."""
    prompts = [e.prompt for item in items for e in item.entries if e.prompt and e.turn == 1]
    found = filter(None, map(_ASKED.search, prompts))
    for scale, count in Counter((float(f[1]), float(f[2])) for f in found).most_common(1):
        if count * 2 > len(prompts):
            return scale
    return None
