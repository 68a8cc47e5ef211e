"""A rubric, built in or the user's own, as prompts and a scale."""

import re
from typing import NamedTuple

from mtjudge.benches.prompts import write_prompts
from mtjudge.config.definitions import Prompt
from mtjudge.config.schema import Scale
from mtjudge.errors import InputError, suggest
from mtjudge.judging.scales import scale_in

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
# One word of a script that has spaces, or the path of a file.
_ONLY_A_NAME = re.compile(r"[!-~]*|\S*(?: \S*)?\.(?:txt|md|ya?ml|jsonl?)")
# Markdown's code, and LaTeX's arguments.
_CODE = re.compile(r"```.*?```|`[^`\n]+`|(?:\\[a-zA-Z]+|[\^_])(?:\{[^{}]*\})+", re.DOTALL)
_WORD = r"[^\W\d][\w.-]*"
_NAME = rf"{_WORD}(?: [\w.-]+)*"
# Several words with room inside single braces are code, as in "{ return x }".
_PLACEHOLDER = re.compile(rf"\{{\{{ *{_NAME} *\}}\}}|\{{{_NAME}\}}|\{{ *{_WORD} *\}}")


class Rubric(NamedTuple):
    text: str
    """The name of a built-in rubric, or the user's own words."""
    scale: Scale
    prompts: dict[str, Prompt]


def is_built_in(text: str) -> bool:
    return text in _BUILT_IN


def make_rubric(written: str, scale: Scale | None) -> Rubric:
    text = written.strip()
    name = re.sub("[ _]", "-", text.lower())
    if name in _BUILT_IN:
        scale = scale or USUAL_SCALE
        with_reference = name == _TASK_COMPLETION
        return Rubric(name, scale, write_prompts(_alone(_BUILT_IN[name]), scale, with_reference))
    if _ONLY_A_NAME.fullmatch(text):
        raise InputError(
            f"no rubric is named '{text}'. {suggest(text, _BUILT_IN)} "
            "Or write your own here, in a few lines."
        )
    scale = scale or scale_in(text) or USUAL_SCALE
    return Rubric(text, scale, write_prompts(_alone(text), scale))


def placeholders(text: str) -> list[str]:
    """List each name in braces, as it is written."""
    return list(dict.fromkeys(_PLACEHOLDER.findall(_CODE.sub(" ", text))))


def _alone(rubric: str) -> str:
    return f"Judge by this rubric alone.\n\n<rubric>\n{rubric}\n</rubric>"
