"""The scale that a rubric's own words give."""

import re

from mtjudge.config.schema import Scale

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGITS = {word: str(number) for number, word in enumerate(_WORDS)} | {"hundred": "100"}
_WORD = rf"(?:{'|'.join(_DIGITS)})"
# Only where they may be a scale: "no one" and "two sentences" are not.
_SPELLED = re.compile(
    rf"\b(?:(?:zero|one)(?: \([^()]*\))? (?:to|and|through) (?:a |one )?{_WORD}"
    rf"|out of (?:a |one )?{_WORD}|{_WORD}[ -]point scale)\b",
    re.IGNORECASE,
)

_N = r"(?<!\w)(?<!(?<!\.)\.)(\d{1,3})(?![.,]?\d)"
_RANGE = rf"{_N}(?: \([^()]*\))? ?(?:[-\u2013\u2014]|\.\.|to|and|through) ?{_N}"
# "1-3 sentences" counts something else.
_NO_UNIT = r"(?! ?(?!where|with|for|by|on|based|according|points|stars|scale|and|how|in\b)[a-z%])"
# "Score it from 1 (rude) to 5", "Scale: 0-100", "a 1-5 scale", "Politeness (1-5)", "Tone, 1 to 5."
_STATED = re.compile(
    rf"(?:\b(?:scale|scores?|rate|rating|grade|marks?)\b[^.\d]{{0,80}}?|[(,:] ?(?:from )?|^)"
    rf"{_RANGE}{_NO_UNIT}|{_RANGE} (?:(?:point )?scale|stars)",
    re.IGNORECASE | re.MULTILINE,
)
# "5 = warm", "1: rude", "7-9: sound", "0 if it is wrong", "3 - fine"; not "1 for each typo"
_LEVEL = re.compile(
    rf"(?:{_RANGE}|{_N})(?: ?[:=]| (?:if|when|means|for(?! each| every)|is)\b| [-\u2013] \D)"
)
_ANY_RANGE = re.compile(_RANGE + _NO_UNIT, re.IGNORECASE)
_TOP = re.compile(rf"\b(?:out of|up to) {_N}{_NO_UNIT}", re.IGNORECASE)
_NEGATIVE = re.compile(r"(?<![\w)])(?<![\d)] )[-\u2212]\d")


def scale_in(text: str, otherwise: Scale) -> Scale | None:
    """What it states or its levels span; `otherwise` if it has no number; None in any doubt."""
    text = _SPELLED.sub(_in_digits, text)
    if not re.search(r"\d", text):
        return otherwise
    levels = [n for found in _LEVEL.finditer(text) for n in _numbers(found)]
    stated = _whole_scales(_STATED, text, levels)
    if not stated and len(set(levels)) > 1 and min(levels) <= 1:
        stated = {(min(levels), max(levels))}
    if not stated or len(stated | _whole_scales(_ANY_RANGE, text, levels)) > 1:
        return None
    [(low, high)] = stated
    tops = set(map(int, _TOP.findall(text)))
    return (low, high) if low < high and tops <= {high} and not _NEGATIVE.search(text) else None


def _whole_scales(pattern: re.Pattern[str], text: str, levels: list[int]) -> set[tuple[int, int]]:
    """The lowest band, as in "1-3: poor", is not one."""
    return {
        (low, high)
        for low, high in map(_numbers, pattern.finditer(text))
        if low <= 1 and all(low <= level <= high for level in levels)
    }


def _numbers(found: re.Match[str]) -> list[int]:
    return [int(number) for number in found.groups() if number]


def _in_digits(phrase: re.Match[str]) -> str:
    words = re.sub("(?:a|one) hundred", "hundred", phrase[0].lower())
    return re.sub(rf"\b{_WORD}\b", lambda word: _DIGITS[word[0]], words)
