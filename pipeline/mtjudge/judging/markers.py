"""The score or verdict in a judge's reply.

Leave out reasoning, code, and markers that are only quoted from the prompt or the judged answer.
Take the last marker. If that one is invalid, look no further back: an earlier one is a draft.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

from mtjudge.config.value_types import Parser
from mtjudge.judging.reasoning import without_reasoning

Choice = Literal["first", "second", "tie"]
Marker = re.Match[str]


class Context(NamedTuple):
    """What else bears on the reading of a reply."""

    answers: Sequence[str] = ()
    prompt: str = ""
    cut_off: bool = False
    """Whether the reply may have been cut off."""
    surely_cut_off: bool = False


class Verdict(NamedTuple):
    choice: Choice
    weight: int = 1


STRONG = 3
FIVE_LEVELS = {
    **dict.fromkeys(("a>>b", "b<<a"), Verdict("first", STRONG)),
    **dict.fromkeys(("a>b", "b<a"), Verdict("first")),
    **dict.fromkeys(("a=b", "b=a"), Verdict("tie")),
    **dict.fromkeys(("b>a", "a<b"), Verdict("second")),
    **dict.fromkeys(("b>>a", "a<<b"), Verdict("second", STRONG)),
}
_CHOICES = {"a": Verdict("first"), "b": Verdict("second"), "c": Verdict("tie")}
_CHOICES |= {"tie": Verdict("tie"), **FIVE_LEVELS}
_LONGEST_SENTENCE = 200
_ECHO_CHARACTERS = 24

_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]")
_LABEL = (
    r"(?:(?:(?:my|final|overall) ){0,2}(?:rating|score|verdict)"
    r"|(?:最終|最终|総合)?(?:評価|評点|判定|点数|スコア|评分|評分|评价|得分|分数|평가|평점|점수))"
)
_NUMBER = r"-?\d{1,9}(?:[.,]\d{1,9})?(?: ?(?:/|out of) ?\d{1,9})?"
_LETTERS = r"[ab] ?[<=>]{1,2} ?[ab]|[abc]"
_FLAGS = re.IGNORECASE | re.MULTILINE

# Chinese and Japanese have brackets of their own, which also mark citations.
_LENTICULAR = re.compile("(【【?)([^【】]{0,60})(】】?)")
_LEADS_TO_A_VALUE = re.compile(rf"(?:^|{_LABEL}[ *_]*[:は为是]?)[\s*_]*\Z", _FLAGS)
# [[8]]
_DOUBLE = re.compile(r"\[\[([^\[\]]{0,60})\]\]")
# Rating: 8    **Verdict:** B    [Rating: 8]    Score: [8]    but not "Score: 3 facts are wrong"
_LABELLED = re.compile(
    rf"(?:^|(?<=[.!?] )|(?<=。))[ *_#\[]{{0,8}}{_LABEL}[ *_]{{0,4}}:[\s*_]{{0,8}}"
    rf"(?:\[([^\[\]\n]{{1,20}})\]|({_NUMBER}(?![\w%]|[.,]\d| ?[-/] ?\d| [a-z])"
    rf"|(?:{_LETTERS}|tie|n/a)(?=[*_.\]]{{0,4}} {{0,4}}$)))",
    _FLAGS,
)
# I would rate it [8].    but not the citation in "as shown in [1]."
_SINGLE = re.compile(
    rf"(?:^|:|\b(?:rating|score|verdict)(?: is| of)?|\brate [^\n.\[]{{0,40}})[ *_\"]{{0,6}}"
    rf"\[({_NUMBER}|{_LETTERS})\](?=[点分점]?[*_.\"。]{{0,4}} {{0,4}}$| out of 10)",
    _FLAGS,
)
# 7,5    8/10    Rating: 8
_SCORE = re.compile(r"(?:\w+ ?: ?)?(\d+(?:[.,]\d+)?)(?: ?(?:/|out of) ?(\d+))?")
# What follows the marker in "[[4]]/5" or "Rating: 4 (out of 5)"
_OTHER_SCALE = re.compile(r"[\]*]{0,4} ?\(?(?:/|out of) ?(\d{1,3})\b")

_PASSES, _MEETS = {"pass": True, "fail": False}, {"yes": True, "no": False}
# Verdict: PASS    **Result:** fail    but not "Verdict: pass or fail"
_LABELLED_PASS = re.compile(
    rf"(?:^|(?<=[.!?] ))[ *_#]{{0,8}}(?:{_LABEL}|result)[ *_]{{0,4}}:[\s*_\[]{{0,8}}"
    r"(pass|fail)(?=[*_.\]]{0,4} {0,4}$)",
    _FLAGS,
)
# A line that says only PASS, or a reply that opens with "FAIL. It is rude."
_BARE_PASS = re.compile(
    r"^[ *_#]{0,8}(PASS|FAIL)[*_]{0,4}(?:\.? {0,4}$|[.:]| [-\u2013\u2014])", re.M
)
# "Yes, it does."    "NO - it does not"    but not "No refund is promised."
_OPENING_YES = re.compile(r"[\s*_]*(yes|no)[*_]*(?:[.,:;]| [-\u2013\u2014]|\s*\Z)", re.IGNORECASE)

_CODE_SPAN = re.compile(r"`(?:``.*?```|[^`\n]*`)", re.DOTALL)
# `[[8]]`, or a fenced block that holds only "Rating: [[8]]"
_ONLY_A_MARKER = re.compile(r"`+(?:\w*\n)?\s*(?:[\w ]{1,20}: ?)?\[\[[^\[\]]*\]\]\s*`+")
# What precedes the brackets in x[[2]], [[[1]]] or dp = [[0]]
_CODE_BEFORE = re.compile(r"(?:[A-Za-z\d\])\[]|[=+] ?)\Z")
_LABEL_BEFORE = re.compile(r"(?:rating|verdict|score ?=) ?=? ?\Z", re.IGNORECASE)
# [[1, 2]]    [[1,2,3]]    [[]]
_LIST = re.compile(r".*, .*|.*,.*,.*|\s*", re.DOTALL)
# What precedes a conclusion in its sentence: nothing, "Bewertung:" or "so my final verdict is"
_INTRODUCTION = re.compile(
    rf"[\W_]*(?:(?:.*\b(?=my ))?{_LABEL}(?: is)?|\w+[*_]*:)?[\W_]*", re.IGNORECASE
)
# "Both are sound, so my final verdict is that A is better:"
_ANNOUNCES = re.compile(rf"\b(?:my|final) {_LABEL} is\b", re.IGNORECASE)
# What precedes and follows a marker that the judge declines to give
_DECLINES = re.compile(
    r"\b(?:i|i'm|i am|we|it is|it's) (?:\w+ )?(?:cannot|can ?not|can't|won't|will not|do not|don't"
    r"|(?:unable|not able|impossible|not possible|decline|refuse) to) (?:\w+ ){0,2}"
    r"(?:give|provide|assign|offer|output|award|rate|score|grade|choose|pick|select|decide)"
    r"(?>(?:\]\W{0,3}(?:and|or)?"
    r"|(?!\b(?:and|so|but|therefore|thus|hence|instead|than)\b)[^,:;])*)\Z",
    re.IGNORECASE,
)
_DECLINED = re.compile(r"[\"'*) ]*(?:cannot|can't|is not|isn't|does not apply|would not)\b")
# What precedes a marker that is cited as an example
_AS_AN_EXAMPLE = re.compile(
    r"(?:\b(?:such as|(?:rating|score|grade|verdict|something)s? like|e\.g\."
    r"|for (?:example|instance)|comme|como|wie|z\. ?B\.|например)|例如|比如|例えば)"
    r"[\W_]*(?:\w+: ?)?\Z",
    re.IGNORECASE,
)
# An apology or a refusal, and then the format that was asked for
_CITES_THE_FORMAT = re.compile(
    r"\b(?:sorry|i (?:cannot|can't|am unable)|i'm unable|no (?:rating|score|verdict))\b"
    r".*\b(?:format|like)[\W_]*(?:\w+: ?)?\Z",
    re.IGNORECASE,
)


def read_score(
    reply: str, context: Context, scale: tuple[float, float], parser: Parser = "default"
) -> float | None:
    """Return the score, or None where the reply gives none on the scale."""
    if parser == "fastchat":
        score = _fastchat_score(reply)
        if context.cut_off and score != read_score(reply, context, scale):
            return None
    else:
        marker = _last_marker(reply, context, numeric=True)
        score = _score(marker, top=scale[1]) if marker else None
    return score if score is not None and scale[0] <= score <= scale[1] else None


def read_verdict(reply: str, context: Context, parser: Parser = "default") -> Verdict | None:
    if parser == "fastchat":
        verdict = next((_CHOICES[c] for c in "abc" if f"[[{c.upper()}]]" in reply), None)
        return None if context.cut_off and verdict != read_verdict(reply, context) else verdict
    marker = _last_marker(reply, context, numeric=False)
    return _CHOICES.get(_value(marker).removeprefix("assistant ")) if marker else None


def read_pass(reply: str, context: Context) -> bool | None:
    """Return whether the judge's word is PASS, or None where it gives neither that nor FAIL."""
    text = _prose(reply, context)
    if marked := [*_doubles(text), *_LABELLED_PASS.finditer(text)]:
        marker = _last_own(marked, context)
    else:
        # A bare word is weak evidence, so all must agree, and none may be the answer's own.
        bare = list(_BARE_PASS.finditer(text))
        words = {each[1] for each in bare}
        is_clear = len(words) == 1 and not any(bare[0][1] in each for each in context.answers)
        marker = bare[-1] if is_clear and not context.cut_off else None
    if not marker or (context.cut_off and _may_be_a_draft(marker, context)):
        return None
    return _PASSES.get(_value(marker))


def read_met(entry: str, context: Context) -> bool | None:
    """Return the judge's yes or no for one criterion, or None where it gives neither or both."""
    text = _prose(entry, context)
    doubles, context = _doubles(text), context._replace(prompt="")
    words = {_value(marker) for marker in doubles if _last_own([marker], context)}
    if not doubles and (opening := _OPENING_YES.match(text)):
        words = {opening[1].lower()}
    return _MEETS.get(words.pop()) if len(words) == 1 else None


def _fastchat_score(reply: str) -> float | None:
    found = re.search(r"\[\[(\d+(?:\.\d*)?)\]\]", reply) or re.search(r"\[(\d+(?:\.\d*)?)\]", reply)
    # FastChat evaluates the digits as Python, which refuses `08` and other scripts' numerals.
    if not found or not found[1].isascii() or re.fullmatch(r"0\d+", found[1]):
        return None
    return float(found[1])


def _score(marker: Marker, top: float) -> float | None:
    found = _SCORE.fullmatch(_value(marker))
    beside = _OTHER_SCALE.match(marker.string, marker.end())
    if not found or float(found[2] or (beside[1] if beside else top)) != top:
        return None
    return float(found[1].replace(",", "."))


def _prose(reply: str, context: Context) -> str:
    return _CODE_SPAN.sub(_unless_code, _plain(without_reasoning(reply, not context.cut_off)))


def _doubles(text: str) -> list[Marker]:
    return [marker for marker in _DOUBLE.finditer(text) if not _is_code(marker)]


def _last_marker(reply: str, context: Context, numeric: bool) -> Marker | None:
    text = _prose(reply, context)
    doubles = _doubles(text)
    # A five-level verdict is often given in the prompt's own words; only the whole list is a copy.
    levels = [marker for marker in doubles if _value(marker) in FIVE_LEVELS]
    if levels and len({_value(m) for m in levels if _echoes(m, context.prompt)}) < 3:
        context = context._replace(prompt="")
    # A looser marker outranks double brackets only as a line of its own that says "Rating".
    after = text.rfind("\n", 0, doubles[-1].start()) + 1 if doubles else 0
    firm = [m for m in _loose(_LABELLED, text, numeric, after) if _is_own_line(m)]
    marker = (
        _last_own(doubles + firm, context)
        or _last_own(_loose(_LABELLED, text, numeric), context)
        or _last_own(_loose(_SINGLE, text, numeric), context)
    )
    return None if marker and context.cut_off and _may_be_a_draft(marker, context) else marker


def _loose(pattern: re.Pattern[str], text: str, numeric: bool, start: int = 0) -> list[Marker]:
    # "Rating: 8" after a verdict is commentary, not an invalid verdict; and the reverse.
    other_kind = _CHOICES.__contains__ if numeric else _SCORE.fullmatch
    return [marker for marker in pattern.finditer(text, start) if not other_kind(_value(marker))]


def _last_own(markers: list[Marker], context: Context) -> Marker | None:
    in_answers: dict[re.Pattern[str], set[str]] = {}
    has_declined = False
    for marker in sorted(markers, key=lambda marker: -marker.end()):
        if _echoes(marker, context.prompt):
            continue
        if _is_an_alternative(marker):
            has_declined = True
            continue
        if _stands_as_conclusion(marker):
            return marker
        # Before a marker that the judge declines, only a conclusion is more than a draft.
        if has_declined := has_declined or _is_only_mentioned(marker, context.prompt):
            continue
        if marker.re not in in_answers:
            found = (m for answer in context.answers for m in marker.re.finditer(_plain(answer)))
            in_answers[marker.re] = set(map(_value, found))
        if _value(marker) not in in_answers[marker.re]:
            return marker
    return None


def _plain(text: str) -> str:
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
        text = _LENTICULAR.sub(_in_square_brackets, text)
    return text.replace("\\[", "[").replace("\\]", "]").replace("\r", "")


def _in_square_brackets(found: re.Match[str]) -> str:
    opening, inside, closing = found.groups()
    is_double = len(opening) == 2 or inside.startswith("[")
    start = found.start()
    if is_double or _LEADS_TO_A_VALUE.search(found.string, max(0, start - 30), start):
        return "[" * len(opening) + inside + "]" * len(closing)
    return found[0]


def _value(marker: Marker) -> str:
    value = marker[marker.lastindex or 0].strip(" \n*_\"'").lower()
    return closed if (closed := value.replace(" ", "")) in FIVE_LEVELS else value


def _unless_code(span: re.Match[str]) -> str:
    return span[0] if _ONLY_A_MARKER.fullmatch(span[0]) else " "


def _is_code(marker: Marker) -> bool:
    before = marker.string[max(0, marker.start() - 12) : marker.start()].rstrip("_")
    follows_code = _CODE_BEFORE.search(before) and not _LABEL_BEFORE.search(before)
    return bool(follows_code or _LIST.fullmatch(marker[1]))


def _is_own_line(marker: Marker) -> bool:
    starts_line = marker.start() == 0 or marker.string[marker.start() - 1] == "\n"
    return starts_line and "score" not in marker[0].lower()


def _echoes(marker: Marker, prompt: str) -> bool:
    """Say whether a marker and the words before it are copied from the judge's instructions."""
    start = marker.start() - _ECHO_CHARACTERS
    return start >= 0 and marker.string[start : marker.end()] in prompt


def _is_an_alternative(marker: Marker) -> bool:
    """Say whether the judge leaves it open, as in "that would earn [[9]] or [[10]]"."""
    text = marker.string
    return text.endswith("]] or ", 0, marker.start()) or text.startswith(" or [[", marker.end())


def _is_only_mentioned(marker: Marker, prompt: str) -> bool:
    """Say whether the judge only cites it, as in "I cannot give a rating such as [[5]]"."""
    sentence = _sentence_before(marker)
    if _DECLINES.search(sentence) or _DECLINED.match(marker.string, marker.end()):
        return True
    return marker[0] in prompt and bool(
        _AS_AN_EXAMPLE.search(sentence) or _CITES_THE_FORMAT.search(_text_before(marker))
    )


def _text_before(marker: Marker) -> str:
    start = marker.start()
    return marker.string[max(0, start - _LONGEST_SENTENCE) : start].replace("\u2019", "'")


def _sentence_before(marker: Marker) -> str:
    return re.split(r"(?<!\.\w)[.!?] |\n|\u3002", _text_before(marker))[-1]


def _stands_as_conclusion(marker: Marker) -> bool:
    """Say whether it opens its sentence, bare or under a label, outside quotation marks."""
    start = marker.start(marker.lastindex or 0)
    line = marker.string[max(0, start - _LONGEST_SENTENCE) : start].rpartition("\n")[2]
    sentence = re.split(r"[.!?] |\u3002", line)[-1]
    quoted = (
        line.lstrip().startswith(">")
        or line.count('"') % 2
        or line.count("\u201c") > line.count("\u201d")
        or re.search("['`]", sentence)
    )
    return not quoted and bool(_INTRODUCTION.fullmatch(sentence))


def _may_be_a_draft(marker: Marker, context: Context) -> bool:
    """A conclusion counts if it opens the reply, or if it ends one that may well be whole."""
    text, after = marker.string, marker.string[marker.end() :]
    if not after and not marker[0].endswith("]"):  # "Rating: 1" may be the start of 10.
        return True
    goes_on = re.match(r"\]*,? [a-z]", after)  # As in "[[3]] might be right, but".
    opens = not goes_on and _INTRODUCTION.fullmatch(text, 0, min(marker.start(), _LONGEST_SENTENCE))
    ends = re.fullmatch(r"[\s\]*_.`\"\u3002]*|/\d+\s+", after) and (
        _stands_as_conclusion(marker) or _ANNOUNCES.search(_sentence_before(marker))
    )
    return not (opens or (ends and not context.surely_cut_off))
