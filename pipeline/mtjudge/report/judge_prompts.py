"""What a judge was asked, rebuilt as the run built it, and written down in little room."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from mtjudge.config.columns import columns_digest, plain_name
from mtjudge.config.definitions import BenchDefinition, JudgeDefinition, Question
from mtjudge.config.versions import Versions
from mtjudge.display import inert
from mtjudge.judging import Methods
from mtjudge.judging.method import NOTHING_TO_JUDGE
from mtjudge.judging.placeholders import columns_in
from mtjudge.store.keys import Conversation

Row = dict[str, Any]
Piece = str | tuple[str, int]
"""A text, or the key and the turn of an answer that the page has anyway."""

_IN_EVERY_REPORT = ("id", "category", "tags")
# A shorter answer costs less to repeat than to point to.
_SHORTEST_SHARED = 40


class JudgePrompts:
    def __init__(self, versions: Versions, said: Mapping[Conversation, dict[int, str]]) -> None:
        self._by_id, self._said = versions.by_id, said
        self._methods: dict[tuple[int, int], Methods] = {}

    def of(self, bench_id: int, key: int, question: Question, row: Row) -> list[dict[str, str]]:
        """Return the messages behind a judge's result, or none if they are not known."""
        judge = self._by_id[row["judge_id"]].definition
        if not isinstance(judge, JudgeDefinition) or not row["call_id"]:
            return [{"role": "user", "content": row["prompt"]}] if row["prompt"] else []
        if judge.check:
            return []
        if judge.columns and columns_digest(question, judge.columns) != row["columns_digest"]:
            return []  # The columns have been edited, so its prompt cannot be rebuilt.
        if (ids := (bench_id, row["judge_id"])) not in self._methods:
            bench = cast("BenchDefinition", self._by_id[bench_id].definition)
            self._methods[ids] = Methods(bench.defaults, judge)
        whose = conversations(key, row)
        if not all(row["turn"] in self._said[each] for each in whose):
            return []
        shown = [question.conversation(self._said[each], row["turn"]) for each in whose]
        models = [self._by_id[id_].definition for _, id_, _ in whose]
        request = self._methods[ids][len(shown)].request(question, shown, models)
        return [] if request.messages in NOTHING_TO_JUDGE else request.as_text()


def conversations(question_key: int, row: Row) -> list[Conversation]:
    sides = [side for side in ("model", "opponent") if row[f"{side}_id"]]
    return [(question_key, row[f"{side}_id"], row[f"{side}_sample"]) for side in sides]


def private_columns(versions: Versions, admitted: Collection[str] | None) -> dict[str, list[str]]:
    """Return, by judge, the columns that fill its prompts and are not admitted. None admits all."""
    if admitted is None:
        return {}
    public, found = {plain_name(name) for name in (*_IN_EVERY_REPORT, *admitted)}, {}
    for version in versions.by_id.values():
        if isinstance(judge := version.definition, JudgeDefinition):
            names = columns_in((judge.filled and judge.rubric) or "", *judge.criteria or ())
            if private := [name for name in names if plain_name(name) not in public]:
                found[version.label] = private
    return found


class Pieces:
    """Prompts repeat their templates, questions and answers, so each paragraph is kept once."""

    def __init__(self) -> None:
        self.numbers: dict[Piece, int] = {}

    def of(self, text: str, answers: Sequence[tuple[tuple[str, int], str]]) -> list[int]:
        """Return the numbers of pieces that join into the text. `answers` have their places."""
        pieces: list[Piece] = [inert(text)]
        for place, answer in answers:
            if len(answer) >= _SHORTEST_SHARED:
                pieces = [part for piece in pieces for part in _parted(piece, answer, place)]
        short = (part for piece in pieces for part in _paragraphs(piece) if part)
        return [self.numbers.setdefault(part, len(self.numbers)) for part in short]


def _parted(piece: Piece, answer: str, place: Piece) -> list[Piece]:
    if not isinstance(piece, str):
        return [piece]
    return [each for part in piece.split(answer) for each in (place, part)][1:]


def _paragraphs(piece: Piece) -> list[Piece]:
    if not isinstance(piece, str):
        return [piece]
    *whole, last = piece.split("\n\n")
    return [*(f"{each}\n\n" for each in whole), last]
