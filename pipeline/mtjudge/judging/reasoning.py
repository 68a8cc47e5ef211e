"""Reasoning that a model left in its text, between think tags."""

import re
from typing import NamedTuple

_OPENS = re.compile(r"\s*<(think|thinking)>", re.IGNORECASE)
_TAG = re.compile(r"<(/?)(?:think|thinking)>", re.IGNORECASE)
# A tag after a quotation mark, or between words as in "a </think> tag", is being spoken of.
_SPOKEN_OF = re.compile(r"""(?<=[`"'])|(?<=\w )<[^>]*>[ .,]""")


class Split(NamedTuple):
    text: str
    reasoning: str | None = None
    unclosed: bool = False


def split_reasoning(content: str) -> Split:
    """Take off the reasoning that comes before an answer. A tag within the answer is its text."""
    thoughts, start = [], 0
    first = next((t for t in _TAG.finditer(content) if not _is_spoken_of(t)), None)
    if first and first[1]:  # Some chat templates write the opening tag themselves.
        thoughts, start = [content[: first.start()]], first.end()
    while opening := _OPENS.match(content, start):
        closing = re.compile(f"</{opening[1]}>", re.IGNORECASE).search(content, opening.end())
        if not closing:
            return Split("", "\n".join([*thoughts, content[opening.end() :]]), unclosed=True)
        thoughts.append(content[opening.end() : closing.start()])
        start = closing.end()
    return Split(content[start:].lstrip(), "\n".join(thoughts)) if thoughts else Split(content)


def without_reasoning(content: str) -> str:
    """A judge's conclusions: its text less every stretch of reasoning, wherever that stands."""
    text = split_reasoning(content).text
    kept, start, thinking = [], 0, False
    for tag in _TAG.finditer(text):
        if not thinking:
            if _is_spoken_of(tag):
                continue
            kept.append(text[start : tag.start()])
        start, thinking = tag.end(), not tag[1]
    return "".join(kept if thinking else [*kept, text[start:]])


def _is_spoken_of(tag: re.Match[str]) -> bool:
    return bool(_SPOKEN_OF.match(tag.string, tag.start()))
