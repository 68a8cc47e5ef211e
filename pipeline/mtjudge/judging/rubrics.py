"""A rubric, built in or the user's own, as prompts and a scale."""

import re
from typing import NamedTuple

from mtjudge.benches.prompts import write_prompts
from mtjudge.config.definitions import Prompt
from mtjudge.config.schema import Scale
from mtjudge.errors import InputError, suggest

USUAL_SCALE = 1, 10
GROUNDEDNESS = "groundedness"
_TASK_COMPLETION = "task-completion"
_BUILT_IN = {
    "coherence": (
        "Coherence across turns. The reply should follow from what was said before: it remembers "
        "the user's facts, wishes and constraints, understands what their words point back to, "
        "and does not contradict itself or an earlier reply unless it says that it is correcting "
        "one. In a first turn, ask whether the reply hangs together and speaks to the message. "
        "The top of the scale is for a reply with no lapse; the bottom for one that has lost the "
        "thread."
    ),
    _TASK_COMPLETION: (
        "Task completion. List what the user asked for, with every constraint that still holds "
        "from earlier turns, and check each against the reply. A part counts only if it is done "
        "correctly; a promise or a description of how to do it does not count. The top of the "
        "scale is for a reply that leaves the user nothing to finish; the bottom for one that "
        "does none of the task."
    ),
    GROUNDEDNESS: (
        "Groundedness in the documents that the user supplied. Check each factual claim of the "
        "reply against them. A claim that they do not support counts against it even if it is "
        "true, and one that they contradict counts most. Saying rightly that they do not hold the "
        "answer is fully grounded. The top of the scale is for a reply whose every claim is "
        "supported; the bottom for one that is mostly invented."
    ),
}

_N = r"(?<![\w.])(\d{1,3})(?!\.?\d)"
_RANGE = rf"{_N}(?: \([^()]*\))? ?(?:-|\u2013|\.\.|to|and|through) ?{_N}"
# "Score it from 1 (rude) to 5", "Scale: 0-100", "a 1-5 scale", "Politeness (1-5)", "Tone, 1 to 5."
_STATED = re.compile(
    rf"(?:\b(?:scale|scores?|rate|rating|grade|marks?)\b[^.\d]{{0,80}}?|[(,:] ?|^){_RANGE}"
    r"(?! ?(?!where|with|for|by|on|based|according|points|stars|scale|and|how|in\b)[a-z%])"
    rf"|{_RANGE} (?:point )?scale",
    re.IGNORECASE | re.MULTILINE,
)
# "5 = warm", "1: rude", "7-9: sound", "0 if it is wrong", "3 - fine"
_LEVEL = re.compile(rf"(?:{_RANGE}|{_N})(?: ?[:=]| (?:if|when|means|for|is)\b| [-\u2013] \D)")
_OUT_OF = re.compile(r"\bout of (\d+)")


class Rubric(NamedTuple):
    text: str
    """As the user chose it: a built-in's name, or their own words."""
    scale: Scale
    prompts: dict[str, Prompt]


def make_rubric(written: str, scale: Scale | None) -> Rubric:
    text = written.strip()
    name = re.sub("[ _]", "-", text.lower())
    if name in _BUILT_IN:
        scale = scale or USUAL_SCALE
        with_reference = name == _TASK_COMPLETION
        return Rubric(name, scale, write_prompts(_alone(_BUILT_IN[name]), scale, with_reference))
    if len(text.split()) < 2:
        raise InputError(
            f"no rubric is named '{text}'. {suggest(text, _BUILT_IN)} "
            "Or write your own here, in a few lines."
        )
    scale = scale or scale_in(text)
    return Rubric(text, scale, write_prompts(_alone(text), scale))


def scale_in(text: str) -> Scale:
    """The scale that a rubric states or that its levels span. Any doubt is an error."""
    if not re.search(r"\d", text):
        return USUAL_SCALE
    levels = [n for found in _LEVEL.finditer(text) for n in _numbers(found)]
    stated = {(low, high) for low, high in map(_numbers, _STATED.finditer(text)) if low <= 1}
    if levels:  # The lowest band, as in "1-3: poor", is not the scale.
        stated = {(low, high) for low, high in stated if low <= min(levels) and high >= max(levels)}
    if not stated and len(set(levels)) > 1 and min(levels) <= 1:
        stated = {(min(levels), max(levels))}
    tops = {int(top) for top in _OUT_OF.findall(text)}
    if len(stated) == 1:
        [(low, high)] = stated
        if low < high and tops <= {high}:
            return low, high
    raise InputError("the rubric's scale is not clear. State it beside it, as in 'scale: [1, 5]'.")


def _numbers(found: re.Match[str]) -> list[int]:
    return [int(number) for number in found.groups() if number]


def _alone(rubric: str) -> str:
    return f"Judge by this rubric alone.\n\n<rubric>\n{rubric}\n</rubric>"
