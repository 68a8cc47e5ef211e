"""A conversation from a log, written out for a judge with every message in its place.

Any change to this text makes users pay again for the grades of their logs.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from mtjudge.benches.files.messages import Message, is_step, turns_of
from mtjudge.judging.traces import OUR_TAG, trace_of
from mtjudge.providers.values import Answer

_LABELS = {"system": "System", "user": "Human", "assistant": "Assistant"}


def written_out(recorded: Sequence[str], said: Sequence[str], tagged: bool) -> str:
    """Write the messages up to the last of the replies `said`, within tags or after labels."""
    shown = _shown(recorded, said)
    if tagged:
        return "\n".join(f"<{role}>\n{text}\n</{role}>" for role, text in shown)
    return "\n\n".join(f"{_LABELS[role]}: {text}" for role, text in shown)


def as_spoken(recorded: Sequence[str], turn: int) -> Iterator[tuple[str, str]]:
    """Yield the role and the plain text of all that a judge is shown at this turn."""
    turns, rest = turns_of(map(json.loads, recorded))
    messages = []
    for each in turns[:turn]:
        messages += [*each.before, *each.steps, {"role": "assistant", "content": each.reply}]
    for are_steps, group in groupby(messages + rest * (turn == len(turns)), is_step):
        if are_steps:
            yield from (("assistant" if t == "reply" else t, text) for t, text in _steps([*group]))
        else:
            yield from ((message["role"], message["content"]) for message in group)


def _shown(recorded: Sequence[str], said: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Only a conversation that is graded as a whole has messages after its last reply."""
    turns, rest = turns_of(map(json.loads, recorded))
    # If any reply has steps, then every one of `said` is wrapped and escaped as it is filled in.
    are_wrapped = any(turn.steps for turn in turns[: len(said)])
    for turn, reply in zip(turns, said, strict=False):
        yield from _between_replies(turn.before)
        yield "assistant", reply if are_wrapped else _inert(turn.reply)
    if len(said) == len(turns):
        yield from _between_replies(rest)


def _between_replies(messages: list[Message]) -> Iterator[tuple[str, str]]:
    for are_steps, group in groupby(messages, is_step):
        if are_steps:  # These led to no reply, so no answer shows them.
            steps = _steps([*group])
            yield "assistant", "\n".join(f"<{t}>\n{_inert(text)}\n</{t}>" for t, text in steps)
        else:
            yield from ((message["role"], _inert(message["content"])) for message in group)


def _steps(messages: list[Message]) -> Sequence[tuple[str, str]]:
    return trace_of(Answer.of("", json.dumps({"messages": messages}))).steps


def _inert(text: str) -> str:
    """Anybody may have typed this, and it must not pass for a message of another role."""
    return OUR_TAG.sub("&lt;", text)
