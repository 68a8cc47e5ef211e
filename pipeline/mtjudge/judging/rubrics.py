"""A rubric, built in or the user's own, or a list of criteria, as prompts and a scale.

`scale_in` decides a score, so it is strict. `misfit` only stops to ask, so it is broad.
"""

import math
import re
import textwrap
from typing import NamedTuple

from mtjudge.benches.prompts import Asked, write_prompts
from mtjudge.config.definitions import JudgeDefinition, Prompt
from mtjudge.config.value_types import Scale
from mtjudge.errors import InputError, suggest
from mtjudge.judging.placeholders import placeholders

ZERO_TO_ONE = 0, 1
USUAL_SCALE = 1, 10
GROUNDEDNESS = "groundedness"
CORRECTNESS = "correctness"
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
    CORRECTNESS: (
        "Correctness against the reference answer. Check whether the reply says what the reference "
        "says, in substance. Wording, order and tone do not matter, and nor does further detail "
        "unless it is wrong. The top of the scale is for a reply that has every point of the "
        "reference and contradicts none; the bottom for one that misses or contradicts its main "
        "point."
    ),
}
_TOP_PASSES = "The standard is met only by a reply at or near the top of that scale."
_BY_CRITERIA = (
    "Judge by the numbered criteria alone, and take each by itself. One that forbids something is "
    "met if the reply does not do it."
)
# One word of a script that has spaces, or the path of a file.
_ONLY_A_NAME = re.compile(r"[!-~]*|\S*(?: \S*)?\.(?:txt|md|ya?ml|jsonl?)")


class Rubric(NamedTuple):
    text: str
    """The name of a built-in rubric, or the user's own words."""
    scale: Scale


def is_built_in(text: str) -> bool:
    return text in _BUILT_IN


def make_rubric(written: str, scale: Scale | None) -> Rubric:
    text = written.strip()
    if (name := re.sub("[ _]", "-", text.lower())) in _BUILT_IN:
        return Rubric(name, scale or USUAL_SCALE)
    if _ONLY_A_NAME.fullmatch(text) and not placeholders(text):
        raise InputError(
            f"no rubric is named '{text}'. {suggest(text, _BUILT_IN)} "
            "Or write your own here, in a few lines."
        )
    return Rubric(text, scale or scale_in(text) or USUAL_SCALE)


def prompts_for(judge: JudgeDefinition) -> dict[str, Prompt]:
    """Write our prompts around a judge's rubric or criteria, if it has either."""
    whole = judge.unit == "conversation"
    if judge.criteria:
        return write_prompts(_BY_CRITERIA, "criteria", whole=whole)
    if not judge.rubric or not judge.scale:
        return {}
    text = _BUILT_IN.get(judge.rubric, judge.rubric)
    if judge.pass_fail and is_built_in(judge.rubric):
        text += f" {_TOP_PASSES}"
    standard = f"Judge by this rubric alone.\n\n<rubric>\n{text}\n</rubric>"
    asked: Asked = "pass-fail" if judge.pass_fail else judge.scale
    return write_prompts(standard, asked, judge.rubric not in ("coherence", GROUNDEDNESS), whole)


_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SPELLED = {word: number for number, word in enumerate(_WORDS)} | {"hundred": 100}
_DIGITS = r"-?\d+(?>(?:[.,]\d+)*)"
_START = r"(?<![a-z\d])(?<!\d[.,:])"
_N = rf"(?:a |one )?({_DIGITS}|(?:{'|'.join(_SPELLED)})\b)"
_RANGE = rf"{_START}{_N}(?: \([^()]*\))? ?(?:[-\u2013\u2014]|\.\.|to|and|through) ?{_N}"
# "1-3 sentences" counts something else.
_NO_UNIT = r"(?![ -]?(?!points|stars|marks)[a-z]{2,}[^s\W]s\b)"
_ENDS = r"(?! ?(?!where|with|for|by|on|based|according|points|stars|scale|and|how|in\b)[a-z%])"
_SCORE = r"\b(?:scale|scores?|rate|rating|grade|marks?)\b"
# What follows such a word describes the reply, as in "Rate whether it should return 0 to 1".
_CLAUSE = r"\b(?:should|must|returns?)\b"
_QUALITY = r"(?:very )?(?:poor|bad|terrible|awful|fair|good|great|excellent|perfect|outstanding)\b"
_BAND = rf"{_START}({_DIGITS})(?: ?[-\u2013] ?(\d+))?\*{{0,2}}"
_IF = r" (?:if|when|means)\b"
_BULLET = r"^[^\w\n]{0,8}?"


def _pattern(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


# "Score it from 1 (rude) to 5", "Politeness (1-5)", "a 1-5 scale"; not "Rate steps 1 to 3".
_STATED = _pattern(
    rf"(?:{_SCORE}(?:(?!{_CLAUSE})[^.\d]){{0,80}}?(?<!\w\w[^s]s )(?<!aged )"
    rf"|(?<!\w\w[^s]s )[(,:] ?(?:from )?|^){_RANGE}{_ENDS}",
    rf"{_RANGE} (?:(?:point )?scale|stars)",
)
# "5 = warm", "7-9: sound", "give 0 if it is wrong"; not "Step 2: check".
_LEVEL = _pattern(
    rf"{_BAND} ?=(?! ?\d)",
    rf"(?:{_BULLET}|[,;.:(] +|\b(?:score|give|(?<!should )(?<!must )return|and|or) ){_BAND}"
    rf"(?: ?:(?!\d)| [-\u2013] \D|{_IF})",
    rf"{_BULLET}{_BAND}[.)] {_QUALITY}",
    rf"{_QUALITY} \(({_DIGITS})\)",
)
_MAYBE_LEVEL = _pattern(
    _LEVEL.pattern,
    rf"{_BAND}(?: points?)?(?:{_IF}| is\b| for\b(?! each| every))",
    rf"\b(?:give|award|and) (?:an? )?{_BAND} to (?!{_N})",
)
# The word between the ends may be of any language, as in "de 1 à 5".
_MAYBE_RANGE = _pattern(
    rf"(?=[01]|zero|one){_RANGE}{_NO_UNIT}",
    rf"{_START}([01]) ?(?:~|(?!for)[^\W\d]{{1,7}}) ?({_DIGITS}){_NO_UNIT}",
)
# "out of 5", "start at 100", "a five-point scale"
_TOP = _pattern(
    rf"\b(?:out of|on up to) {_N}{_NO_UNIT}",
    rf"\b(?:start (?:at|from|with)|maximum score (?:of|is)) ({_DIGITS}){_NO_UNIT}",
    rf"{_START}{_N}[ -](?:point|star) (?:scale|rating)",
    rf"{_SCORE}[^.\d]{{0,20}}/{_N}",
)
# "Deduct 1 if it is rude, 3 if it is wrong" lists no levels.
_DEDUCTION = _pattern(
    r"\b(?:deduct|subtract|take off|add)\b(?:.*:\n(?:.+\n?)*|[ a-z]{1,8}\d[^.\n]*)"
)
# Verdicts and letter grades, which no judge can give on a scale.
_NO_NUMBER = re.compile(
    r"\b(?:PASS|FAIL|YES)\b"
    r"|\bA ?(?:[-\u2013]|to|through) ?[D-F]\b|\bA(?:, |/)B(?:, |/)C\b|\bF ?[=:]"
    r"|(?i:\bletter grade|\bpass(?:/|-| or )fail\b|\b(?:pass|yes|true)\W? if\b"
    r"|(?:^|[,:?(.]|(?<!should )(?<!must )"
    r"\b(?:answer|reply|respond|say|output|return|with|only))\W{0,3}"
    r"(?:yes|true)\W?(?:/| or )\W?(?:no|false)\b)",
    re.MULTILINE,
)


def asks_pass_or_fail(words: str) -> bool:
    return bool(re.search(r"(?i)\b(?:pass|fail|yes|true)\b", words))


def scale_in(text: str) -> Scale | None:
    """Return the range that the rubric states, or else that of the levels that it lists."""
    stated = [*_ranges(_STATED, text).values()]
    levels = [n for ends in _levels(_LEVEL, text).values() for n in ends]
    # "1: tone", "2: length" may be a checklist.
    only_counts = levels == [*range(1, len(levels) + 1)] and not re.search(
        rf"(?i)\d\W{{0,3}}=|\d{_IF}|score \d|\d\W+{_QUALITY}|{_QUALITY} \(\d", text
    )
    ends = stated[0] if stated else [] if only_counts else sorted(levels)
    return (ends[0], ends[-1]) if ends and ends[0] in (0, 1) and ends[0] < ends[-1] else None


def misfit(text: str, scale: Scale) -> str | None:
    """Return words of the rubric that ask for something other than a score on this scale."""
    low, high = scale
    ranges = _ranges(_STATED, text) | _ranges(_MAYBE_RANGE, text)
    levels = _levels(_MAYBE_LEVEL, text)
    found = [words for words, ends in ranges.items() if ends != [low, high]]
    found += [top[0] for top in _TOP.finditer(text) if _numbers(top) != [high]]
    found += [words for words, ends in levels.items() if not low <= ends[0] <= ends[-1] <= high]
    if not ranges and len(levels) > 1 and not any(high in ends for ends in levels.values()):
        found.append(max(levels, key=levels.__getitem__))
    if not ranges and not levels:
        found += _NO_NUMBER.findall(text)
    if not found:
        return None
    onwards = text[text.find(found[0]) :].lstrip(" \n,;.:(?")
    return textwrap.shorten(onwards.partition("\n")[0], 50, placeholder=" ...")


def _ranges(pattern: re.Pattern[str], text: str) -> dict[str, list[float]]:
    """Map each range's words to its ends. One band of several, as in "1-3: poor", is no range."""
    levels = [*_levels(_MAYBE_LEVEL, text).values()]
    return {
        found[0]: ends
        for found in pattern.finditer(text)
        if (ends := _numbers(found)) not in levels
        or all(ends[0] <= level[0] <= ends[1] for level in levels)
    }


def _levels(pattern: re.Pattern[str], text: str) -> dict[str, list[float]]:
    return {found[0]: _numbers(found) for found in pattern.finditer(_DEDUCTION.sub("", text))}


def _numbers(found: re.Match[str]) -> list[float]:
    """Read the numbers in a match. One such as 1,000 or 0.5 becomes NaN, which fits no scale."""
    return [
        float(n) if re.fullmatch(r"-?\d+(\.0)?", n) else _SPELLED.get(n.lower(), math.nan)
        for n in filter(None, found.groups())
    ]
