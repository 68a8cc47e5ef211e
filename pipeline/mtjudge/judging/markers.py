"""The score or verdict in a judge's reply.

Leave out reasoning, code, and markers that are only quoted from the judged answer. Take the last
marker. If that one is invalid, look no further back: an earlier one is not the conclusion.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal

from mtjudge.config.schema import Parser
from mtjudge.judging.reasoning import without_reasoning

Choice = Literal["first", "second", "tie"]

_CHOICES: dict[str, Choice] = {"a": "first", "b": "second", "c": "tie", "tie": "tie"}
_CONTEXT = 200

_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]|\\(?=[\[\]])")
_LABEL = r"(?:(?:my|final|overall) ){0,2}(?:rating|score|verdict)"
_NUMBER = r"-?\d{1,9}(?:[.,]\d{1,9})?(?: ?(?:/|out of) ?\d{1,9})?"
_DOUBLE = re.compile(r"\[\[([^\[\]]{0,60})\]\]")
# With no double brackets, a value counts only under a label that starts its sentence...
_LABELLED = re.compile(
    rf"(?:^|(?<=[.!?] ))[ *_#\[]{{0,8}}{_LABEL}[ *_]{{0,4}}:[\s*_]{{0,8}}"
    rf"(?:\[([^\[\]\n]{{1,20}})\]|({_NUMBER}(?![\w%]|[.,]\d| ?(?:-|to|or) ?\d)"
    r"|(?:[abc]|tie|n/a)(?=[*_.\]]{0,4} {0,4}$)))",
    re.IGNORECASE | re.MULTILINE,
)
# ...or, for want of any other marker, in single brackets that conclude a line. `[1]` after a
# plain word is a citation.
_SINGLE = re.compile(
    rf"(?:^|:|\b(?:rating|score|verdict)(?: is| of)?|\brate [^\n.\[]{{0,40}})[ *_\"]{{0,6}}"
    rf"\[({_NUMBER}|[abc])\](?=[*_.\"]{{0,4}} {{0,4}}$| out of 10)",
    re.IGNORECASE | re.MULTILINE,
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ONLY_A_MARKER = re.compile(r"`+(?:\w*\n)?\s*(?:[\w ]{1,20}: ?)?\[\[[^\[\]]*\]\]\s*`+")
_CODE_BEFORE = re.compile(r"(?:[A-Za-z\d_\])](?<!rating)(?<!verdict)|\[|[=+] ?)\Z", re.IGNORECASE)
_LIST = re.compile(r".*, .*|.*,.*,.*|\s*", re.DOTALL)
_OWN_LABEL = re.compile(rf"[\W_]*(?:{_LABEL}(?: is)?|\w+[*_]*:)?[\W_]*", re.IGNORECASE)
_SCORE = re.compile(r"(?:\w+ ?: ?)?(\d+(?:[.,]\d+)?)(?: ?(?:/|out of) ?(\d+))?")


def read_score(
    reply: str, answers: Sequence[str], scale: tuple[float, float], parser: Parser = "default"
) -> float | None:
    """None where the reply gives no score on the scale."""
    if parser == "fastchat":
        score = _fastchat_score(reply)
    elif found := _SCORE.fullmatch(_last_marker(reply, answers, numeric=True)):
        out_of = float(found[2] or scale[1])
        score = float(found[1].replace(",", ".")) if out_of == scale[1] else None
    else:
        score = None
    return score if score is not None and scale[0] <= score <= scale[1] else None


def read_choice(reply: str, answers: Sequence[str], parser: Parser = "default") -> Choice | None:
    if parser == "fastchat":
        return next((_CHOICES[c] for c in "abc" if f"[[{c.upper()}]]" in reply), None)
    return _CHOICES.get(_last_marker(reply, answers, numeric=False).removeprefix("assistant "))


def _fastchat_score(reply: str) -> float | None:
    found = re.search(r"\[\[(\d+(?:\.\d*)?)\]\]", reply) or re.search(r"\[(\d+(?:\.\d*)?)\]", reply)
    # FastChat evaluates the digits as Python, which refuses `08` and other scripts' numerals.
    if not found or not found[1].isascii() or re.fullmatch(r"0\d+", found[1]):
        return None
    return float(found[1])


def _last_marker(reply: str, answers: Sequence[str], numeric: bool) -> str:
    """What stands inside the judge's own last marker; empty if there is none."""
    text = _CODE.sub(_unless_code, _plain(without_reasoning(reply)))
    in_answers = {_value(m) for answer in answers for m in _marks_in(_plain(answer))}

    def loose(pattern: re.Pattern[str]) -> list[re.Match[str]]:
        # "Score: 8" after a verdict is commentary, not an invalid verdict; and the reverse.
        other_kind = _CHOICES.__contains__ if numeric else _SCORE.fullmatch
        return [marker for marker in pattern.finditer(text) if not other_kind(_value(marker))]

    doubles = [marker for marker in _DOUBLE.finditer(text) if not _is_code(marker)]
    for markers in (doubles + loose(_LABELLED), loose(_SINGLE)):
        for marker in sorted(markers, key=lambda marker: -marker.end()):
            if _value(marker) not in in_answers or _stands_as_conclusion(marker):
                return _value(marker)
    return ""


def _plain(text: str) -> str:
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("\r", "")


def _unless_code(span: re.Match[str]) -> str:
    return span[0] if _ONLY_A_MARKER.fullmatch(span[0]) else " "


def _marks_in(answer: str) -> Iterator[re.Match[str]]:
    for pattern in (_DOUBLE, _LABELLED, _SINGLE):
        yield from pattern.finditer(answer)


def _is_code(marker: re.Match[str]) -> bool:
    before = marker.string[max(0, marker.start() - 8) : marker.start()].rstrip("_")
    return bool(_CODE_BEFORE.search(before) or _LIST.fullmatch(marker[1]))


def _value(marker: re.Match[str]) -> str:
    return marker[marker.lastindex or 0].strip(" \n*_\"'").lower()


def _stands_as_conclusion(marker: re.Match[str]) -> bool:
    """Whether it opens its sentence, bare or under a label, and outside quotation marks."""
    start = marker.start(marker.lastindex or 0)
    line = marker.string[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    quoted = (
        line.lstrip().startswith(">")
        or line.count('"') % 2
        or line.count("\u201c") > line.count("\u201d")
    )
    sentence = re.split(r"[.!?] |\u3002", line)[-1]
    return not quoted and not re.search("['`]", sentence) and bool(_OWN_LABEL.fullmatch(sentence))
