"""A reply's final answer, and GAIA's rules for whether it is the right one."""

import re
import string

_MARKED = r"^.*?FINAL ANSWER\*{0,2}:"
_MARKERS = re.compile(_MARKED, re.MULTILINE), re.compile(_MARKED, re.MULTILINE | re.IGNORECASE)
_SEPARATOR = re.compile("[,;]")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def final_answer(reply: str) -> str | None:
    """Return what the last marker stands before, less Markdown's bold, or None with no marker."""
    for marker in _MARKERS:
        if marked := marker.split(reply)[1:]:
            line = marked[-1].removeprefix("**").strip().partition("\n")[0].strip()
            return line.removeprefix("**").removesuffix("**").strip()
    return None


def is_right(answer: str, truth: str) -> bool:
    """The truth alone decides whether the two are compared as numbers, lists or words."""
    if _number(truth) is not None:
        return _is_same_item(answer, truth)
    if _SEPARATOR.search(truth):
        given, wanted = _SEPARATOR.split(answer), _SEPARATOR.split(truth)
        return len(given) == len(wanted) and all(map(_is_same_item, given, wanted))
    return _folded(answer).translate(_NO_PUNCTUATION) == _folded(truth).translate(_NO_PUNCTUATION)


def _is_same_item(answer: str, truth: str) -> bool:
    if (number := _number(truth)) is None:
        return _folded(answer) == _folded(truth)
    return _number(re.sub("[$%,]", "", answer)) == number


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _folded(text: str) -> str:
    return "".join(text.split()).lower()
