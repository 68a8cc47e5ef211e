"""The contents of a file of results, with models and judges still known only by name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from mtjudge.config.value_types import Scale
from mtjudge.errors import InputError, some
from mtjudge.interop.provenance import Provenance
from mtjudge.judging.markers import Choice
from mtjudge.store.records import ResultRecord

FileKind = Literal["answers", "grades", "verdicts", "votes"]
Effect = Literal["left out", "no value", "kept"]
Value = tuple[object, ...]

MAX_SAMPLES = 1_000
ANONYMOUS = "anonymous"
"""The voter of a vote that names none."""
BOOKKEEPING = {"'answer_id'", "'ans_id'", "'tstamp'", "'token_len'"}
"""Fields that nearly every file has and that are not stored. An import names them only once."""


class NotResultsError(InputError):
    """Nothing in the file looks like a result."""


class Note(NamedTuple):
    """Something that the user should know about a row, and what became of that row."""

    code: str
    effect: Effect
    cause: str


class Entry(NamedTuple):
    """An answer (no judge), a grade (no opponent), or a verdict that showed `model` first."""

    turn: int
    model: str
    judge: str = ""
    opponent: str = ""
    status: str = "ok"
    cause: str | None = None
    message: str | None = None
    text: str | None = None
    score: float | None = None
    choice: Choice | None = None
    weight: int | None = None
    truncated: bool = False
    prompt_name: str | None = None
    prompt: str | None = None
    reply: str | None = None
    details: str | None = None
    """An answer's own documents and tool calls, or a grade's criteria, as JSON."""
    sample: int = 1
    """Which of the model's answers to this question it is, or is about."""
    probability: float | None = None
    """What the judge's token probabilities give, as in a result of a run."""

    def without_value(self, status: str, note: Note) -> "Entry":
        blank = self._replace(text=None, score=None, choice=None, weight=None, details=None)
        return blank._replace(status=status, cause=note.code, message=note.cause, probability=None)


def value_of(result: Entry | ResultRecord) -> Value | None:
    """Return None for a failure, which contradicts nothing because a later try may succeed."""
    if result.status not in ("ok", "empty"):
        return None
    # The same words on other documents are another answer.
    details = [result.details] if result.text is not None and result.details else []
    # FastChat's files hold no probability, and an export of a run must still match that run.
    is_called = isinstance(result, ResultRecord) and result.call_id
    probability = [] if is_called or result.probability is None else [result.probability]
    return result.text, result.score, result.choice, result.weight, *details, *probability


class Grading(NamedTuple):
    """How a judge's scores are to be read. With no scale, they are from 1 to 10."""

    scale: Scale | None = None
    pass_mark: float | None = None


class Vote(NamedTuple):
    turn: int
    model: str
    opponent: str
    voter: str
    choice: Choice
    written: str
    answers: tuple[str | None, ...] = None, None
    """What the voter was shown of each model on this turn, where the row has it."""


class Mark(NamedTuple):
    """What a voter wrote in one row of a ballot sheet."""

    ballot_key: str
    voter: str
    choice: str
    """This is first, second, tie or skip, or empty where the row is not filled in."""
    written: str


@dataclass(slots=True)
class Item:
    """What one row of a file holds: its question, and its results or votes.

    A row that holds both an answer and its grades lists the answer first.
    """

    question_id: str
    line: int = 0
    category: str | None = None
    asked: dict[int, str] = field(default_factory=dict)
    """The user's messages by turn, where the row has them."""
    system: str = ""
    entries: list[Entry] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)
    mark: Mark | None = None
    scale: Scale | None = None
    """The scale of its grade, or None for 1 to 10."""
    pass_mark: float | None = None
    """A grade of this or more passes."""
    gradings: dict[str, Grading] = field(default_factory=dict)
    """Each judge's own scale and pass mark, where the row's judges differ in them."""
    bench: str = ""
    """The bench that the row names. Only `--bench` goes before it."""
    scores: list[float] = field(default_factory=list)
    """The scores as written, on the scale or off it. Empty if the row states its own scale."""
    author: Provenance = field(default_factory=Provenance)
    notes: list[Note] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)
    """The fields and the parts of messages that are not stored."""
    is_one_turn: bool = False
    """Whether the other turns of its conversation have rows of their own."""
    rows: int = 1

    @property
    def turns(self) -> list[int]:
        return [entry.turn for entry in self.entries] + [vote.turn for vote in self.votes]

    def grading(self, judge: str) -> Grading:
        return self.gradings.get(judge) or Grading(self.scale, self.pass_mark)

    def fail(self, entry: Entry, status: str, note: Note) -> Entry:
        """Record the note, and return the entry as a failure with no value."""
        self.notes.append(note)
        return entry.without_value(status, note)


@dataclass(eq=False)
class ResultFile:
    path: Path
    sha256: str | None = None
    """It is None for a folder or a pipe."""
    kind: FileKind = "answers"
    assumed_bench: str = ""
    """The bench of its format, for when nothing else names one."""
    named_bench: str = ""
    """The bench that its rows name."""
    is_named_by_user: bool = False
    """Whether `--model` named the model of any of its results."""
    rows: int = 0
    items: list[Item] = field(default_factory=list)
    """The rows that are taken."""
    notes: defaultdict[Note, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The lines that each note is about."""
    new: int = 0
    """How many of its results an import found not to be stored yet."""

    def entries(self) -> Iterator[tuple[Item, Entry]]:
        return ((item, entry) for item in self.items for entry in item.entries)

    def parts_left_out(self) -> dict[Note, list[int]]:
        """Return notes on the unstored parts of rows. Parts of the same rows share a note."""
        lines: defaultdict[str, list[int]] = defaultdict(list)
        for item in self.items:
            for part in item.left_out - BOOKKEEPING:
                lines[part].append(item.line)
        parts: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
        for part in sorted(lines):
            parts[tuple(sorted(lines[part]))].append(part)
        return {
            Note("parts_left_out", "kept", f"these parts are left out: {some(names, 40)}"): [*where]
            for where, names in parts.items()
        }

    def report(self, bench: str) -> dict[str, Any]:
        """Return this file's row in the result of an import."""
        entries = [entry for _, entry in self.entries()]
        votes = sum(len(item.votes) + bool(item.mark) for item in self.items)
        taken = sum(item.rows for item in self.items)
        noted = self.notes | self.parts_left_out()
        notes = [(note, sorted(set(lines))) for note, lines in noted.items() if lines]
        notes.sort(key=lambda pair: get_args(Effect).index(pair[0].effect))
        is_mixed = any(len({not e.judge for e in item.entries}) > 1 for item in self.items)
        return {
            "file": str(self.path),
            "kind": "results" if is_mixed else self.kind,
            "bench": bench,
            "rows": self.rows,
            "taken": taken,
            "left_out": self.rows - taken,
            "results": len(entries) + votes,
            "ok": sum(entry.status == "ok" for entry in entries) + votes,
            "new": self.new,
            "notes": [n._asdict() | {"rows": len(lines), "lines": lines} for n, lines in notes],
        }


def contains(whole: str, part: str) -> bool:
    """Tell whether a text contains another, ignoring white space, which tools trim and wrap."""
    return part in whole or "".join(part.split()) in "".join(whole.split())
