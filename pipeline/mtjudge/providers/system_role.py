"""Models that take no system message."""

from mtjudge.providers.parameters import NO_SYSTEM_ROLE, Adaptations
from mtjudge.providers.values import Breakpoints, Messages

_BETWEEN = "\n\n"


def folded(
    messages: Messages, breakpoints: Breakpoints | None, adaptations: Adaptations
) -> tuple[Messages, Breakpoints | None]:
    """Where the adaptations say so, open the first user message with the system prompt."""
    if NO_SYSTEM_ROLE not in adaptations or messages[0].role != "system":
        return messages, breakpoints
    system, first, *rest = messages
    shift = len(system.text + _BETWEEN)
    moved = breakpoints and tuple(
        (max(0, index - 1), offset + shift * (index == 1)) for index, offset in breakpoints
    )
    return (first._replace(text=system.text + _BETWEEN + first.text), *rest), moved
