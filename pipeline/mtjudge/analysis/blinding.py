"""Two models' answers as a voter sees them: all that a judge is shown, but neither's name."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mtjudge.config.versions import Versions
from mtjudge.judging.traces import trace_of

HIDDEN = "[name hidden]"
# An underscore ends a name, and so does a script that may put no space there, such as Chinese.
_IN_WORD = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"


class Blind(NamedTuple):
    trace: list[tuple[str, str]]
    """The answer's own documents and tool calls, each with a title."""
    text: str


def names_of(versions: Versions, ids: Iterable[int]) -> set[str]:
    names = set()
    for model in (versions.by_id[id_] for id_ in ids):
        served = getattr(model.definition, "model", None) or model.name
        names |= {model.name, model.name_in_calls, served, served.rpartition("/")[2]}
    return names


def blinded(
    sides: Sequence[Sequence[str]], names: Collection[str], given: Iterable[str | None]
) -> list[list[Blind]]:
    """Both models' `names` go from both sides, or the gap would tell. Both were `given` texts."""
    asked = " ".join(filter(None, given))
    found = []
    for own, other in zip(sides, sides[::-1], strict=True):
        steps = (text for answer in other for _, text in trace_of(answer).titled())
        common = " ".join([asked, *other, *steps])
        found.append([_blind(answer, names, common) for answer in own])
    return found


def _blind(answer: str, names: Collection[str], common: str) -> Blind:
    trace = [(title, _without(names, text, common)) for title, text in trace_of(answer).titled()]
    return Blind(trace, _without(names, str(answer), common))


def _without(names: Collection[str], text: str, common: str) -> str:
    """A name that is a plain word, such as `base`, stays if `common` uses it."""
    for name in sorted(names, key=len, reverse=True):
        # In a tool's JSON, a name may follow an escaped line break.
        start = rf"(?:(?<!{_IN_WORD})|(?<=\\[nt]))"
        whole = re.compile(f"{start}{re.escape(name)}(?!{_IN_WORD})", re.IGNORECASE)
        is_word = name.isalpha() and whole.search(common)
        if len(name) > 1 and not name.isdigit() and not is_word:
            text = whole.sub(HIDDEN, text)
    return text
