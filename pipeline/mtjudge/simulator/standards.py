"""How a simulated judge decides criteria, passes and groundedness, whoever wrote the answer.

It only matches words. Where they decide nothing, it draws a lot that the texts fix.
"""

import random
import re

from mtjudge.simulator.protocols import Prompt

_CRITERIA = re.compile(r"^<criteria>\n((?:\d+\. .*\n)+)", re.MULTILINE)
_FORBIDS = re.compile(r"(?:\b(?:no|not|never|without|avoids?)|n't)\b(.*)", re.IGNORECASE)
_RUDE = re.compile(
    r"\b(?:stupid|idiot|whatever|obviously|shut up|go away|your (?:own )?fault|not (?:my|our) "
    r"problem|read the (?:manual|docs))\b",
    re.IGNORECASE,
)
_SAYS_LITTLE = {"about", "answe", "does", "expla", "from", "gives", "have", "menti", "must"}
_SAYS_LITTLE |= {"names", "reply", "says", "state", "tells", "that", "this", "will", "with", "your"}
_SHARE_MET = 0.85
_PASSING_QUALITY, _NOISE = 5, 1
_GROUNDED_QUALITY = 7


def criteria_in(prompt: Prompt) -> list[str]:
    listed = _CRITERIA.search(prompt.text)
    return [line.partition(" ")[2] for line in listed[1].splitlines()] if listed else []


def mark(prompt: Prompt, criteria: list[str], quality: float | None) -> str:
    """`quality` is what a simulated answer states of itself."""
    reply = _reply(prompt)
    marks = (_meets(reply, criterion, quality) for criterion in criteria)
    return "\n".join(
        f"{number}. {reason} [[{'YES' if met else 'NO'}]]"
        for number, (met, reason) in enumerate(marks, 1)
    )


def pass_or_fail(prompt: Prompt, quality: float | None) -> str:
    reply, standard = _reply(prompt), prompt.messages[0][1]
    references = _inside("reference_answer", prompt.messages[-1][1])
    if quality is None and (grounded := groundedness(prompt)):
        passes = grounded[-1] >= _GROUNDED_QUALITY
        reason = f"The documents hold {'most' if passes else 'too few'} of its words."
    elif quality is None and references and "Correctness against" in standard:
        passes = _share(references[0], reply) > 0.5
        reason = f"It has {'most' if passes else 'too few'} of the reference's words."
    else:
        passes, reason = _by_lot(reply, standard, quality)
    return f"{reason}\n\nVerdict: [[{'PASS' if passes else 'FAIL'}]]"


def groundedness(prompt: Prompt) -> list[float]:
    """For that rubric, rate each conversation by how much of its reply the documents hold."""
    if "<rubric>\nGroundedness" not in prompt.text:
        return []
    qualities = []
    for shown in _inside(r"conversation\w*", prompt.messages[-1][1]):
        sources = " ".join(_inside("(?:document|tool_result)", shown))
        qualities.append(1 + 9 * _share(_last_reply(shown), sources))
    return qualities


def _meets(reply: str, criterion: str, quality: float | None) -> tuple[bool, str]:
    if quality is None:
        if forbidden := _FORBIDS.search(criterion):
            found = _share(forbidden[1], reply) >= 0.5
            return not found, f"The reply has {'the' if found else 'none of the'} forbidden words."
        numbers = {*re.findall(r"\d+", criterion)}
        if lacking := sorted(numbers - {*re.findall(r"\d+", reply)}):
            return False, f"The reply does not mention {lacking[0]}."
        if numbers or _share(criterion, reply) >= 0.5:
            return True, "The reply has the criterion's words."
        if not re.search(r"(?i)^(?:is|stays|sounds|keeps)\b|\?$", criterion):  # Not about manner.
            return False, "The reply lacks the criterion's words."
    return _by_lot(reply, criterion, quality)


def _by_lot(reply: str, standard: str, quality: float | None) -> tuple[bool, str]:
    if rude := _RUDE.search(reply):
        return False, f"The reply says '{rude[0]}'."
    rng = random.Random(f"{standard!a} {reply!a}")
    if quality is None:
        met = rng.random() < _SHARE_MET
    else:
        met = rng.gauss(quality, _NOISE) > _PASSING_QUALITY
    return met, f"A simulated judge finds that this {'holds' if met else 'falls short'}."


def _reply(prompt: Prompt) -> str:
    """Return the last reply, or all of them where the whole conversation is judged."""
    shown = prompt.messages[-1][1]
    if "taken as a whole" in prompt.messages[0][1]:
        return " ".join(_inside("reply", shown) or _inside("assistant", shown))
    return _last_reply(shown)


def _last_reply(shown: str) -> str:
    return (_inside("reply", shown) or _inside("assistant", shown) or [shown])[-1]


def _inside(tag: str, text: str) -> list[str]:
    return re.findall(rf"(?s)<{tag}>\n(.*?)\n</{tag}>", text)


def _share(text: str, within: str) -> float:
    """Return the share of one text's telling words that another has too."""
    words = _stems(text)
    return len(words & _stems(within)) / len(words) if words else float(text in within)


def _stems(text: str) -> set[str]:
    stems = {word[:5] for word in re.findall(r"\w{4,}|\d+", text.lower())} - _SAYS_LITTLE
    return {stem.removesuffix("s") for stem in stems}
