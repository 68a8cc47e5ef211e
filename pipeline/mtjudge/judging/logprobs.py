"""`output: logprobs`: the judge's score or verdict, weighed by its probabilities at the marker."""

import math
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from mtjudge.config.definitions import JudgeDefinition
from mtjudge.config.value_types import Params
from mtjudge.judging.grade import GradeMethod
from mtjudge.judging.markers import Context
from mtjudge.judging.method import Method
from mtjudge.judging.reading import Reading, unparsed
from mtjudge.judging.verdict import VerdictMethod
from mtjudge.providers.values import Failure, Reply, Token

Values = Mapping[str, float]
"""What each word that may stand in the marker is worth. The words are in lower case."""

REMEDY = "Remove 'output: logprobs', or use a model that gives them, and does not reason."
_GIVES_NONE = Failure("no_logprobs", "it gives no log-probabilities")
NO_LOGPROBS = Reading(
    "unparsed", "no_logprobs", "the reply has no log-probabilities", stop=_GIVES_NONE
)
HIGHEST_SCORE = 10
"""Above it, a score's first token would say too little of the whole."""
_MOST_ALTERNATIVES = 20
_MOST_PLACES = 32
_POINTS = {"first": 1, "tie": 0.5, "second": 0}
_WORD = r"(\d+(?:[.,]\d+)?|[a-z]+)"
_IN_A_MARKER = re.compile(rf"[\[:\u3010\uff1a][\s*_\"']{{0,8}}(?:assistant )?{_WORD}", re.I)
_FIRST_WORD = re.compile(rf"[\s\[:*_\"'\u3010]*{_WORD}", re.IGNORECASE)


class LogprobsMethod(Method):
    @property
    @abstractmethod
    def values(self) -> Values: ...

    @abstractmethod
    def worth(self, reading: Reading | None) -> float | None:
        """Return what a reading of the judge's text is worth, as in `values`."""

    @abstractmethod
    def weighed(self, reading: Reading, mean: float) -> Reading: ...

    def own_params(self) -> Params:
        return {"logprobs": True, "top_logprobs": _MOST_ALTERNATIVES}

    def value_of(self, reply: Reply, context: Context) -> Reading | None:
        if not any(len(token.alternatives) > 1 for token in reply.tokens):
            return NO_LOGPROBS
        reading = self.value(reply.content, context)
        if not reading or (written := self.worth(reading)) is None:
            return reading
        # The tokens may also spell reasoning that the content lacks, or garble a character.
        spelled = "".join(token.text for token in reply.tokens)
        if place := self._marker(spelled, written, context):
            values = {**self.values, place[1].lower(): written}
            if (mean := weighted_mean(reply.tokens, place.span(1), values)) is not None:
                return self.weighed(reading, mean)
        return unparsed("the log-probabilities do not cover the judge's marker")

    def _marker(self, text: str, written: float, context: Context) -> re.Match[str] | None:
        """Find the word that the reader goes by: with another in its place, it reads that."""
        others = [(word.upper(), worth) for word, worth in self.values.items() if worth != written]
        places = [m for m in _IN_A_MARKER.finditer(text) if self._worth_of(m[1]) == written]
        for place in reversed(places[-_MOST_PLACES:]):
            before, after = text[: place.start(1)], text[place.end(1) :]
            for word, worth in others:
                if self.worth(self.value(before + word + after, context)) == worth:
                    return place
        return None

    def _worth_of(self, word: str) -> float | None:
        is_number = word[0].isdecimal()
        return float(word.replace(",", ".")) if is_number else self.values.get(word.lower())


class LogprobsGrade(LogprobsMethod, GradeMethod):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return judge.output == "logprobs" and models == 1

    @cached_property
    def values(self) -> Values:
        low, high = self.scale
        return {str(score): score for score in range(int(low), int(high) + 1)}

    def worth(self, reading: Reading | None) -> float | None:
        return reading.score if reading else None

    def weighed(self, reading: Reading, mean: float) -> Reading:
        return reading._replace(score=mean)


class LogprobsVerdict(LogprobsMethod, VerdictMethod):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return judge.output == "logprobs" and models == 2

    @property
    def values(self) -> Values:
        return {"a": 1, "b": 0, "c": 0.5, "tie": 0.5}

    def worth(self, reading: Reading | None) -> float | None:
        return _POINTS[reading.choice] if reading and reading.choice else None

    def weighed(self, reading: Reading, mean: float) -> Reading:
        return reading._replace(probability=mean)


def weighted_mean(tokens: Sequence[Token], span: tuple[int, int], values: Values) -> float | None:
    """Weigh the values that might have stood at `span` of the text that the tokens spell.

    Each token of the word that does stand there shares out the probability that is left.
    """
    (start, end), at = span, 0
    word = "".join(token.text for token in tokens)[start:end].lower()
    chances: dict[float, float] = defaultdict(float)
    left, so_far = 1.0, ""
    # After "1" the next token decides between 1 and 10.
    last = end if len(_starting_with(word, values)) > 1 else end - 1
    for token in tokens:
        if at <= last and at + len(token.text) > start:
            if token.text not in token.alternatives:
                return None
            words = {text: _first_word(so_far + text) for text in token.alternatives}
            whole = {each for each, _ in words.values()}
            for text, (begun, goes_on) in words.items():
                meant = _meant(begun, whole, values, values[word]) if goes_on else values.get(begun)
                if text != token.text and meant is not None:
                    chances[meant] += left * _chance(token.alternatives[text])
            left, so_far = left * _chance(token.alternatives[token.text]), so_far + token.text
        at += len(token.text)
    chances[values[word]] += left
    if not (total := math.fsum(chances.values())) > 0:
        return None
    mean = math.fsum(value * chance for value, chance in chances.items()) / total
    return min(max(mean, min(chances)), max(chances))


def _chance(logprob: float) -> float:
    return math.exp(min(logprob, 0))


def _first_word(text: str) -> tuple[str, bool]:
    """Return it, and whether another token might make it longer."""
    found = _FIRST_WORD.match(text)
    return (found[1].lower(), found.end() == len(text)) if found else ("", False)


def _starting_with(begun: str, values: Values) -> list[str]:
    return [word for word in values if word.startswith(begun)]


def _meant(begun: str, whole: set[str], values: Values, written: float) -> float | None:
    """Say what a token that was not chosen stands for, given the `whole` words beside it.

    Where each digit is a token, "1" may begin 10. It is taken as the nearer to what was written.
    """
    if begun not in values:
        return None
    possible = [begun, *(word for word in _starting_with(begun, values) if word not in whole)]
    return min((values[word] for word in possible), key=lambda value: abs(value - written))
