"""A verdict in one token: the label of the better answer, weighed by its probability."""

import math
from collections.abc import Sequence

from mtjudge.config.definitions import BenchDefaults, JudgeDefinition
from mtjudge.config.value_types import Params
from mtjudge.judging import templates
from mtjudge.judging.logprobs import NO_LOGPROBS
from mtjudge.judging.markers import Choice, Context
from mtjudge.judging.reading import Reading, unparsed
from mtjudge.judging.reasoning import split_reasoning
from mtjudge.judging.verdict import VerdictMethod
from mtjudge.providers.values import Reply, Token

_AROUND_A_LABEL = " \t\r\n\"'`*."


class OneTokenVerdict(VerdictMethod):
    @staticmethod
    def suits(bench: BenchDefaults, judge: JudgeDefinition) -> bool:
        return templates.asks_for_a_label(bench, judge)

    def own_params(self) -> Params:
        # Some servers scale the log-probabilities by the temperature. A judge that is known to
        # reason has a larger cap among its defaults, which go before these.
        return {"logprobs": True, "top_logprobs": 5, "max_tokens": 1, "temperature": 1}

    def value(self, text: str, context: Context) -> Reading | None:
        if (label := _written(text)) not in self.bench.labels:
            return None
        choice = choice_at(float(label == self.bench.labels[0]))
        return Reading("ok", choice=choice, weight=1, truncated=False)

    def value_of(self, reply: Reply, context: Context) -> Reading | None:
        if any(len(token.alternatives) > 1 for token in reply.tokens):
            chance = chance_of_first(reply.tokens, _written(reply.content), self.bench.labels)
            if chance is not None:
                choice = choice_at(chance)
                return Reading("ok", choice=choice, weight=1, probability=chance, truncated=False)
        elif self.judge.output == "logprobs":
            return NO_LOGPROBS
        lack = f"the judge's reply is neither {' nor '.join(self.bench.labels)}"
        return self.value(reply.content, context) or unparsed(lack)


def choice_at(chance: float) -> Choice:
    return "first" if chance > 0.5 else "second" if chance < 0.5 else "tie"


def _written(text: str) -> str:
    return split_reasoning(text, True).text.strip(_AROUND_A_LABEL)


def chance_of_first(tokens: Sequence[Token], written: str, labels: Sequence[str]) -> float | None:
    """Share the probability between the two labels, at the token where the answer stands.

    That is the last token that holds the `written` label, since reasoning may come before it.
    Where no label was written, only a reply of one token has such a place.
    """
    if written in labels:
        places = [token for token in tokens if token.text.strip(_AROUND_A_LABEL) == written]
        spelled = [token.text.replace(written, label) for token in places[-1:] for label in labels]
    else:
        places, spelled = [*tokens] if len(tokens) == 1 else [], [*labels]
    if not places:
        return None
    logprobs = (places[-1].alternatives.get(text, -math.inf) for text in spelled)
    first, second = (math.exp(min(logprob, 0)) for logprob in logprobs)
    return first / (first + second) if first + second > 0 else None
