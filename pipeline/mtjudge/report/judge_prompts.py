"""Judges' prompts as a report holds them: in little room, and without private columns."""

from collections.abc import Collection, Sequence

from mtjudge.config.columns import plain_name
from mtjudge.config.definitions import JudgeDefinition
from mtjudge.config.versions import Versions
from mtjudge.display import inert
from mtjudge.judging.placeholders import columns_in

Piece = str | tuple[str, int]
"""A text, or the key and the turn of an answer that the page has anyway."""

_IN_EVERY_REPORT = ("id", "category", "tags")
# A shorter answer costs less to repeat than to point to.
_SHORTEST_SHARED = 40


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
