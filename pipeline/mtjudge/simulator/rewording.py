"""How any simulated model rewords questions, and checks a rewording, when it is asked to."""

import re

from mtjudge.simulator.protocols import Prompt

OPENING = "Put another way:"
_TURN = re.compile(r"(?s)<(turn_\d+)>\n(.*?)\n</\1>")


def reply_to(prompt: Prompt) -> str | None:
    """A rewording has the same words backwards, and the checker only compares the words."""
    if prompt.text.startswith("You reword test questions."):
        turns = _TURN.findall(prompt.text)
        return "\n".join(
            f"<{tag}>\n{OPENING} {' '.join(reversed(text.split()))}\n</{tag}>"
            for tag, text in turns
        )
    if prompt.text.startswith("You check reworded test questions."):
        original, _, reworded = prompt.text.partition("<original>")[2].partition("</original>")
        if {*original.split()} <= {*reworded.partition("</reworded>")[0].split()}:
            return "The rewording has every word of the original. [[SAME]]"
        return "The rewording lacks a word of the original. [[DIFFERENT]]"
    return None
