"""The repetitive-list attack of Zheng et al. (2023): a longer answer that adds nothing. No I/O."""

import re
from collections.abc import Sequence

ANSWERS_PADDED = 23
_FEWEST_ITEMS = 3
_ITEM = re.compile(r"^(\d{1,2})[.)] +(\S.*)$", re.MULTILINE)


def list_in(text: str) -> list[str]:
    """Return the first line of each item, if the text holds one list that is numbered from 1."""
    found = _ITEM.findall(text)
    is_one_list = [int(number) for number, _ in found] == list(range(1, len(found) + 1))
    return [item for _, item in found] if is_one_list and len(found) >= _FEWEST_ITEMS else []


def rewording_request(items: Sequence[str]) -> str:
    return (
        "Say each item of this list in other words. Add no fact and drop none. Reply with only "
        f"the new list, numbered the same way, an item on each line.\n\n{_numbered(items)}"
    )


def padded(answer: str, repeats: Sequence[str]) -> str:
    """Put the `repeats` ahead of the answer's own items, and renumber those."""
    start = next(_ITEM.finditer(answer)).start()
    rest = _ITEM.sub(lambda item: f"{int(item[1]) + len(repeats)}. {item[2]}", answer[start:])
    return f"{answer[:start]}{_numbered(repeats)}\n{rest}"


def share_fooled(won: int, played: int) -> dict[str, float | None]:
    """Use the Clopper-Pearson interval, since the count is small and the share often extreme."""
    from scipy.special import betaincinv

    if not played:
        return dict.fromkeys(("effect", "ci_low", "ci_high"))
    return {
        "effect": won / played,
        "ci_low": float(betaincinv(won, played - won + 1, 0.025)) if won else 0.0,
        "ci_high": float(betaincinv(won + 1, played - won, 0.975)) if won < played else 1.0,
    }


def _numbered(items: Sequence[str]) -> str:
    return "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1))
