"""Two models' answers as a voter sees them: all that a judge is shown, but neither's name."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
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
        patterns = [*_patterns(names, " ".join([asked, *other, *steps]))]
        found.append([_blind(answer, patterns) for answer in own])
    return found


def _patterns(names: Collection[str], common: str) -> Iterator[re.Pattern[str]]:
    """A name that is a plain word, such as `base`, stays if `common` uses it."""
    # In a tool's JSON, a name may follow an escaped line break.
    start = rf"(?:(?<!{_IN_WORD})|(?<=\\[nt]))"
    for name in sorted(names, key=len, reverse=True):
        whole = re.compile(f"{start}{re.escape(name)}(?!{_IN_WORD})", re.IGNORECASE)
        is_word = name.isalpha() and whole.search(common)
        if len(name) > 1 and not name.isdigit() and not is_word:
            yield whole


def _blind(answer: str, patterns: Sequence[re.Pattern[str]]) -> Blind:
    def hide(text: str) -> str:
        for pattern in patterns:
            text = pattern.sub(HIDDEN, text)
        return text

    trace = [(title, hide(text)) for title, text in trace_of(answer).titled()]
    return Blind(trace, hide(str(answer)))
