"""Reasoning that a model left in its text, in the forms that open models write it."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class _Form(NamedTuple):
    opens: re.Pattern[str]
    closes: re.Pattern[str]
    is_plain_words: bool = False
    """Whether an ordinary answer might begin with the same words."""


def _tags(opens: str, closes: str, flags: int = 0) -> _Form:
    return _Form(re.compile(re.escape(opens), flags), re.compile(re.escape(closes), flags))


# In gpt-oss's harmony format, all that comes before the final channel is reasoning.
_SPEAKER = r"(?:<\|start\|>assistant)?"
_FINAL = rf"{_SPEAKER}<\|channel\|>final ?(?:<\|constrain\|>\w{{1,20}})?<\|message\|>"
_END_OF_FINAL = re.compile(r"<\|(?:return|end)\|>\s*\Z")
_ELEMENTS = ["think", "thinking", "thought", "seed:think", "mm:think", "ernie:think"]
_ELEMENTS += ["ifm|think", "ifm|think_fast", "ifm|think_faster"]
_FORMS = (
    *(_tags(f"<{name}>", f"</{name}>", re.I) for name in _ELEMENTS),
    _tags("[THINK]", "[/THINK]"),
    _tags("<|channel>thought", "<channel|>"),
    _tags("\u25c1think\u25b7", "\u25c1/think\u25b7"),
    _tags("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    _tags("<|START_THINKING|>", "<|END_THINKING|>"),
    _tags("<|inner_prefix|>", "<|inner_suffix|>"),
    _Form(
        re.compile(rf"{_SPEAKER} ?to=self<\|message\|>"),
        re.compile(rf"<\|eom\|>(?:{_SPEAKER} ?to=user<\|message\|>)?"),
    ),
    _Form(
        re.compile(rf"{_SPEAKER}<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?"),
        re.compile(_FINAL),
    ),
    # Harmony again, from a server that drops the special tokens.
    _Form(re.compile(r"(?:assistant)?analysis"), re.compile("assistantfinal"), True),
    _tags("Here is my thought process:", "Here is my response:")._replace(is_plain_words=True),
)
# A chat template may write the opening itself, so each of these is reasoning's end by itself too.
_ENDS = [form.closes for form in _FORMS if not form.is_plain_words] + [re.compile("assistantfinal")]
_STARTS = [form.opens for form in _FORMS if not form.is_plain_words]
_EITHER = "|".join(f"(?i:{p.pattern})" if p.flags & re.I else p.pattern for p in _ENDS + _STARTS)
# Looking ahead for a marker's first character makes the search several times quicker.
_MARKER = re.compile(rf"(?=[<\[\u25c1]|assistantfinal|to=self)(?:{_EITHER})")
_SIGNS = ("<", "THINK]", "\u25c1", "assistantfinal")
_FIRST_WORDS = re.compile(r"\s*+(?:(?:assistant)?analysis|Here is my thought)")

_NOT_SPACE = re.compile(r"\S")
_CODE = re.compile(
    r"^ {0,8}(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)"
    r"(?:^ {0,8}(?P=fence)[`~]*[ \t\r]*$|(?P<unclosed>\Z))"
    r"|(?<=\n\n)(?: {4}|\t).*|(?<!`)`++[^`\n]*+`+",
    re.MULTILINE,
)
# What surrounds a marker that is spoken of, with \0 in the marker's place.
_QUOTED = re.compile(r"""[`"'\u201c]\0(?:[`"'\u201d]|\\n|[.,])|\(\0\)""")
_AMONG_WORDS = re.compile(r"\w \0[ .,;:!?)]")
# What follows the word where an answer merely begins with "analysis".
_SENTENCE_GOES_ON = re.compile(r"(?<=analysis)(?: [a-z=]|[^\w\s]|_)")


class Split(NamedTuple):
    text: str
    reasoning: str | None = None
    unclosed: bool = False


def split_reasoning(content: str, is_whole: bool = True) -> Split:
    """Take off the reasoning that comes before an answer. A marker within the answer is text."""
    if not _may_hold_reasoning(content):
        return Split(content)
    thoughts, start = [], 0
    # After an opening among words, the closing marker is part of the same remark.
    markers = (m for m in _markers(content, is_whole) if not _is_an_end(m) or not _is_named(m))
    first = None if _opening(content, 0, is_whole) else next(markers, None)
    if first and _is_an_end(first):
        thoughts, start = [content[: first.start()]], first.end()
    while opened := _opening(content, start, is_whole):
        begins, closing = opened
        if not closing:
            return Split("", "\n".join([*thoughts, content[begins:]]), unclosed=True)
        thoughts.append(content[begins : closing.start()])
        start = closing.end()
    if not thoughts:
        return Split(content)
    return Split(_END_OF_FINAL.sub("", content[start:].lstrip()), "\n".join(thoughts))


def without_reasoning(content: str, is_whole: bool = True) -> str:
    """Return a judge's text without any stretch of reasoning, wherever that stands."""
    if not _may_hold_reasoning(content):
        return content
    text = split_reasoning(content, is_whole).text
    kept, start, thinking = [], 0, False
    for marker in (m for m in _markers(text, is_whole) if not _is_named(m)):
        if not thinking:
            kept.append(text[start : marker.start()])
        start, thinking = marker.end(), not _is_an_end(marker)
    return "".join(kept if thinking else [*kept, text[start:]])


def _may_hold_reasoning(content: str) -> bool:
    """Nearly every reply fails this quick test, and is spared the rest."""
    return any(sign in content for sign in _SIGNS) or bool(_FIRST_WORDS.match(content))


def _opening(content: str, at: int, is_whole: bool) -> tuple[int, re.Match[str] | None] | None:
    """If reasoning opens here, return where its text begins and the marker that closes it."""
    at = found.start() if (found := _NOT_SPACE.search(content, at)) else len(content)
    for form in _FORMS:
        if opening := form.opens.match(content, at):
            closings = form.closes.finditer(content, opening.end())
            closing = next((each for each in closings if not _is_in_backticks(each)), None)
            is_cut_off = not is_whole and not _SENTENCE_GOES_ON.match(content, opening.end())
            if not form.is_plain_words or closing or is_cut_off:
                return opening.end(), closing
    return None


def _markers(text: str, is_whole: bool) -> Iterator[re.Match[str]]:
    """Yield the markers that stand neither in code nor in quotation marks."""
    # Reasoning often leaves a fence open. An answer does so only where it was cut off.
    spans = (span for span in _CODE.finditer(text) if span["unclosed"] is None or not is_whole)
    code: re.Match[str] | None = None
    for marker in _MARKER.finditer(text):
        if not code or code.end() <= marker.start():
            code = next((span for span in spans if span.end() > marker.start()), None)
        if not (code and code.start() <= marker.start()) and not _QUOTED.search(_around(marker)):
            yield marker


def _is_an_end(marker: re.Match[str]) -> bool:
    return any(end.fullmatch(marker[0]) for end in _ENDS)


def _is_in_backticks(marker: re.Match[str]) -> bool:
    text = marker.string
    return text.endswith("`", 0, marker.start()) and text.startswith("`", marker.end())


def _is_named(marker: re.Match[str]) -> bool:
    """Say whether a marker is only spoken of, as in "a </think> tag"."""
    return bool(_AMONG_WORDS.search(_around(marker)))


def _around(marker: re.Match[str]) -> str:
    text, start, end = marker.string, marker.start(), marker.end()
    return f"{text[max(0, start - 2) : start]}\0{text[end : end + 2]}"
