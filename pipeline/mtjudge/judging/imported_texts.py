"""The value that an imported judge's text states. Its file does not say how that was first read."""

import json
import re
from collections.abc import Sequence
from statistics import fmean

from mtjudge.config.definitions import Imported
from mtjudge.config.value_types import Parser
from mtjudge.judging.criteria import marked
from mtjudge.judging.markers import Context, read_score, read_verdict
from mtjudge.judging.one_token import chance_of_first, choice_at
from mtjudge.judging.reading import Reading
from mtjudge.judging.rubrics import USUAL_SCALE
from mtjudge.providers.loose_json import parse
from mtjudge.providers.values import Token

INSPECT_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
BETWEEN_REPLIES = "\n\n---\n\n"
"""This joins the replies of a row that has several, whose score is the mean of theirs."""
_INSPECT_GRADE = re.compile(r"\bGRADE[*_]*\s*:[\s*_]*([CPI])(?:\b|_)", re.IGNORECASE)
_MARKER = re.compile(r"\[\[\s*(?:-?[\d.]+|[ABC])\s*\]\]")
_FIVE_LEVELS = re.compile(r"\[\[[AB] ?[<=>]")
_NO_VALUE = Reading("unparsed")


def stated_values(
    judge: Imported, text: str, context: Context, is_verdict: bool, parser: Parser
) -> list[Reading]:
    """Return each way to read the text, the likeliest first. It is empty if it has no marker."""
    if is_verdict:
        verdict = read_verdict(text, context, "default" if _FIVE_LEVELS.search(text) else parser)
        found = [Reading("ok", choice=verdict.choice, weight=verdict.weight)] if verdict else []
    else:
        found = [Reading("ok", score=score) for score in _scores(judge, text, context, parser)]
    return found or [_NO_VALUE] * bool(judge.pass_mark is None and _MARKER.search(text))


def from_logprobs(text: str, labels: Sequence[str]) -> Reading | None:
    """Return the verdict in a JSON object of tokens and their log-probabilities, if it is one."""
    logprobs = {t: n for t, n in parse(text).fields.items() if isinstance(n, int | float)}
    chance = chance_of_first([Token("", logprobs)], "", labels) if labels else None
    if chance is None:
        return None
    return Reading("ok", choice=choice_at(chance), weight=1, probability=chance)


def from_marks(details: str) -> Reading:
    """Return the grade that a judge's yes or no for each criterion comes to."""
    marks = json.loads(details)
    return marked([m["criterion"] for m in marks], [(m["met"], m["reason"]) for m in marks])


def _scores(judge: Imported, text: str, context: Context, parser: Parser) -> list[float]:
    if judge.scale == (0, 1) and (letters := _INSPECT_GRADE.findall(text)):
        return [INSPECT_LETTERS[letters[-1].upper()]]
    if judge.pass_mark is not None:  # Inspect's other scorers explain in any words.
        return []
    scale, parts = judge.scale or USUAL_SCALE, text.split(BETWEEN_REPLIES)
    scores = [read_score(text, context, scale, parser)]
    if parts[1:]:
        several = [
            s for part in parts if (s := read_score(part, context, scale, parser)) is not None
        ]
        scores.insert(0, fmean(several) if several else None)
    return [score for score in scores if score is not None]
