"""Reasoning that a model left in its text, between think tags."""

import re
from typing import NamedTuple

_OPENS = re.compile(r"\s*<(think|thinking)>", re.IGNORECASE)
# A tag just after a quotation mark is being spoken of.
_TAG = re.compile(r"""(?<![`"'])<(/?)(?:think|thinking)>""", re.IGNORECASE)


class Split(NamedTuple):
    text: str
    reasoning: str | None = None
    unclosed: bool = False


def split_reasoning(content: str) -> Split:
    """Take off the reasoning that comes before an answer. A tag within the answer is its text."""
    thoughts, start = [], 0
    first = _TAG.search(content)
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
            kept.append(text[start : tag.start()])
        start, thinking = tag.end(), not tag[1]
    return "".join(kept if thinking else [*kept, text[start:]])
