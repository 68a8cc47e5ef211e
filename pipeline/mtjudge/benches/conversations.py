"""Gathers the rows of a log into conversations, so that no reply counts twice. It does no I/O.

A row that repeats a conversation of its thread, or the start of one, is that conversation. A row
that goes on from one makes it longer. Any other row is a new conversation, and so is each call
whose response is graded alone.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import accumulate, count

from mtjudge.benches.bench import Bench
from mtjudge.benches.files.log_rows import LogRow, opening_of, time_in
from mtjudge.benches.files.messages import is_reply, turns_of
from mtjudge.benches.prompts import write_prompts
from mtjudge.benches.question_file import DEFAULTS
from mtjudge.config.definitions import Question, digest
from mtjudge.config.schema import LOG_BENCHES
from mtjudge.config.value_types import Unit
from mtjudge.display import counted

_STANDARD = (
    "What matters most is whether a reply is correct, keeps to any system prompt and does what "
    "the user asked, then whether it is complete and clear. A useless or wrong reply is the worst."
)

_Place = tuple[int, str]
"""The hash of a conversation's first messages, and its model."""


@dataclass(slots=True)
class Logged:
    """A conversation, and the model that gave its replies."""

    question: Question
    model: str
    day: date | None = None
    stored: Question | None = None
    """This is the conversation as the database holds it, which may be shorter."""

    @property
    def has_grown(self) -> bool:
        return bool(self.stored and self.stored.recorded != self.question.recorded)

    def new_answers(self) -> Iterator[tuple[int, str, str | None]]:
        """Yield the turn, the text and the details of each reply that is not stored."""
        held = len(self.stored.turns) if self.stored else 0
        if held < len(self.question.turns):
            for number, answer in enumerate(replies_in(self.question)[held:], held + 1):
                yield number, *answer


def replies_in(question: Question) -> list[tuple[str, str | None]]:
    """Return the text and the details of each reply in a logged conversation."""
    turns, _ = turns_of(map(json.loads, question.recorded or ()))
    return [(t.reply, json.dumps({"messages": t.steps}) if t.steps else None) for t in turns]


def gather(
    rows: Iterable[LogRow], unit: Unit, stored: Collection[Logged] = ()
) -> tuple[Bench, list[Logged]]:
    """Return the conversations that the rows are of, also as a bench."""
    threads = _Threads(unit, stored)
    found = list({id(each): each for each in map(threads.add, rows)}.values())
    name, questions = LOG_BENCHES[unit], [each.question for each in found]
    prompts = write_prompts(_STANDARD, DEFAULTS.scale, whole=unit == "conversation")
    defaults = DEFAULTS.model_copy(update={"prompts": prompts})
    return Bench(name, name, questions, defaults, list(threads.notices(len(found)))), found


class _Threads:
    """Every start of every conversation has a hash, so a row costs only its own length."""

    def __init__(self, unit: Unit, stored: Collection[Logged]) -> None:
        self._unit, self._counts = unit, Counter[str]()
        self._ids = {each.question.id for each in stored}
        self._starts: set[int] = set()
        self._passing: dict[_Place, Logged] = {}
        self._ending: defaultdict[_Place, dict[datetime | None, Logged]] = defaultdict(dict)
        for each in stored:
            self._note(each, _starts(each.question.thread, each.question.recorded or ()))

    def add(self, row: LogRow) -> Logged:
        model, starts = str(row.model), _starts(row.thread, row.recorded)
        self._counts["rows"] += 1
        if not (found := self._repeated(row, (starts[-1], model))):
            if found := None if row.first_turn else self._continued(starts, model):
                found.question = self._question(row, found.question.id, found.question.first_turn)
            else:
                first_turn = row.first_turn or self._shared_replies(row, starts) + 1
                self._counts["renamed"] += row.id in self._ids and starts[-1] not in self._starts
                found = Logged(self._question(row, self._new_id(row), first_turn), model)
            self._note(found, starts)
        elif found.question.recorded == row.recorded:
            found.question = replace(found.question, meta=row.meta, tags=row.tags)
        found.day = min(filter(None, (found.day, row.day)), default=None)
        return found

    def notices(self, conversations: int) -> Iterator[str]:
        rows = self._counts["rows"]
        again = f" in {rows:,} rows, since some repeat or continue others" * (rows > conversations)
        yield f"Read {counted(conversations, 'conversation')}{again}."
        if renamed := self._counts["renamed"]:
            yield (
                f"An id came again with other messages in {counted(renamed, 'row')}. "
                "Each is a conversation of its own, with '~' and a suffix after the id."
            )

    def _repeated(self, row: LogRow, place: _Place) -> Logged | None:
        """With no id to go by, the same messages at another time are another conversation."""
        alike = self._ending.get(place, {})
        if row.thread == row.id or row.first_turn or not (time := time_in(row.meta)):
            return next(iter(alike.values()), None) or self._passing.get(place)
        return alike.get(time) or alike.get(None) or self._passing.get(place)

    def _continued(self, starts: Sequence[int], model: str) -> Logged | None:
        shorter = (self._ending.get((start, model)) for start in reversed(starts[:-1]))
        return alike.popitem()[1] if (alike := next(filter(None, shorter), None)) else None

    def _note(self, conversation: Logged, starts: Sequence[int]) -> None:
        question, model = conversation.question, conversation.model
        self._starts.update(starts)
        # A reply that is only context here may yet come in a row of its own.
        context = 0
        if self._unit == "turn" and question.first_turn > 1:
            messages = enumerate(map(json.loads, question.recorded or ()))
            context = [n for n, message in messages if is_reply(message)][question.first_turn - 1]
        for start in starts[context:-1]:
            self._passing.setdefault((start, model), conversation)
        self._ending[starts[-1], model][time_in(question.meta)] = conversation

    def _shared_replies(self, row: LogRow, starts: Sequence[int]) -> int:
        """Count the replies before a fork, as where a user asked for another answer."""
        shared = sum(start in self._starts for start in starts)
        if row.thread != row.id or not 0 < shared < len(starts):
            return 0
        messages = [json.loads(each) for each in row.recorded]
        return sum(map(is_reply, messages[:shared])) if shared >= opening_of(messages) else 0

    def _new_id(self, row: LogRow) -> str:
        id_ = row.id
        if not id_ or id_ in self._ids:
            opening = f"{id_}~" if id_ else "c"
            own = row.model, row.thread, row.recorded
            ids = (opening + digest([*own, n])[:16] for n in count())
            id_ = next(each for each in ids if each not in self._ids)
        self._ids.add(id_)
        return id_

    def _question(self, row: LogRow, id_: str, first_turn: int) -> Question:
        messages = [json.loads(each) for each in row.recorded]
        turns, _ = turns_of(messages)
        asked = ([m["content"] for m in turn.before if m["role"] == "user"] for turn in turns)
        return Question(
            id_,
            row.category,
            tuple(map("\n\n".join, asked)),
            system=messages[0]["content"] if messages[0]["role"] == "system" else None,
            first_turn=len(turns) if self._unit == "conversation" else first_turn,
            tags=row.tags,
            meta=row.meta,
            recorded=row.recorded,
            thread=row.thread,
        )


def _starts(thread: str | None, recorded: Sequence[str]) -> list[int]:
    """Return a hash of the first message, of the first two, and so on."""
    return list(accumulate(recorded, lambda *pair: hash(pair), initial=hash(thread)))[1:]
