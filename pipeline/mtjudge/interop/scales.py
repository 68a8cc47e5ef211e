"""Checks that a file's scores are on the scale that they were read on."""

import re
from collections import Counter, defaultdict

from mtjudge.config.schema import Scale, read_scale
from mtjudge.display import counted
from mtjudge.errors import InputError
from mtjudge.interop.result_file import Item, Note, ResultFile
from mtjudge.judging.rubrics import USUAL_SCALE

_ASKED = re.compile(r"scale (?:of|from) (\d{1,3}) ?(?:to|-) ?(\d{1,3})\b", re.IGNORECASE)
_ENOUGH_TO_TELL = 20


def stated_scale(written: object) -> Scale | None:
    try:
        return None if written is None else read_scale(written)
    except ValueError:
        raise InputError("the scale must be the lowest and highest score, as in 0-100.") from None


def check_scale(file: ResultFile, stated: Scale | None) -> None:
    """Refuse a judge's scores if they show another scale: a mean of those that fit would mislead.

    A few scores off the scale are only slips. If the scale is known, most must be off it.
    """
    by_judge: defaultdict[str, list[Item]] = defaultdict(list)
    for item in (item for item in file.items if item.scores):
        by_judge[item.entries[0].judge].append(item)
    low, high = stated or USUAL_SCALE
    for items in by_judge.values():
        scores = [score for item in items for score in item.scores]
        off = [item.line for item in items for score in item.scores if not low <= score <= high]
        asked = None if stated else _asked_for(items)
        is_known = stated is not None or asked == USUAL_SCALE
        asked = None if is_known else asked
        if off and (len(off) * 2 > len(scores) if is_known else asked or _are_not_slips(scores)):
            ends = asked or _holding(scores)
            raise InputError(
                f"{file.path}:{off[0]}: the scores run from {min(scores):g} to {max(scores):g}, "
                f"with {len(off):,} of {counted(len(scores), 'score')} off the scale of {low:g} "
                f"to {high:g}. Give their scale, as in --scale {ends[0]:g}-{ends[1]:g}."
                + ("" if stated else f" If those are only slips, give --scale {low:g}-{high:g}.")
            )
        if asked or (not is_known and len(scores) >= _ENOUGH_TO_TELL and max(scores) <= high / 2):
            sign = "the prompt asks for {:g} to {:g}".format(*asked) if asked else "none is above 5"
            cause = f"the scores are taken as 1 to 10, but {sign}; for another range, use --scale"
            file.notes[Note("doubtful_scale", "kept", cause)] += [item.line for item in items]


def _are_not_slips(scores: list[float]) -> bool:
    """Tell another scale from a judge of 1 to 10, who may give a 0 but gives high scores too."""
    low, high = USUAL_SCALE
    above, below = sum(score > high for score in scores), sum(score < low for score in scores)
    # One published file of MT-Bench grades has a zero in every ninth row.
    is_many = above + below >= min(len(scores) / 3, 2 + len(scores) / 7)
    is_many = is_many or above >= 2 + len(scores) / 20
    return is_many or max(scores) <= high / 2


def _asked_for(items: list[Item]) -> Scale | None:
    """Return the scale that most prompts name. FastChat's name it only in the first turn."""
    prompts = [e.prompt for item in items for e in item.entries if e.prompt and e.turn == 1]
    found = filter(None, map(_ASKED.search, prompts))
    for scale, count in Counter((float(f[1]), float(f[2])) for f in found).most_common(1):
        if count * 2 > len(prompts):
            return scale
    return None


def _holding(scores: list[float]) -> Scale:
    """Return the smallest common scale that holds the scores, to suggest to the user."""
    top = next((top for top in (1, 5, 10, 100) if max(scores) <= top), max(scores))
    return min(0, *scores), top
