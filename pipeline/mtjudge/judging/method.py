"""`Method`: what is asked of a judge, and how its reply becomes a value."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, Question
from mtjudge.judging import templates
from mtjudge.judging.markers import Context
from mtjudge.judging.reading import Reading, no_value, read_answer
from mtjudge.judging.requests import Request
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Message, Messages, Reply

Shown = Sequence[templates.Answers]
"""The answers of each model that is judged, in the order in which they are shown."""
_PROMPTS_KEPT = 32
_GAP = f"\0{secrets.token_hex(8)}\0"


class Method(ABC):
    def __init__(self, bench: BenchDefaults, judge: JudgeDefinition) -> None:
        self.bench, self.judge = bench, judge
        self._params = layered(bench.judge_params, judge.defaults, judge.params)
        self._prompt = lru_cache(_PROMPTS_KEPT)(self._with_gaps)

    @staticmethod
    @abstractmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        """Say whether this is how the judge treats the answers of so many models at once."""

    @abstractmethod
    def value(self, text: str, context: Context) -> Reading | None:
        """Read the value in a judge's text, if it holds one."""

    def request(self, question: Question, shown: Shown) -> Request:
        """Fill in the judge prompt that serves the last of the turns that are shown."""
        system, pieces = self._prompt(question, len(shown[0]), len(shown))
        answers = [text for said in shown for text in said]
        filled = pieces.copy()
        filled[1::2] = [answers[int(number)] for number in pieces[1::2]]
        return Request((*system, Message("user", "".join(filled))), self._params)

    def _with_gaps(self, question: Question, turn: int, models: int) -> tuple[Messages, list[str]]:
        """Fill in all but the answers, since that much is the same for every model.

        Every second piece of the prompt is the number of the answer that goes there.
        """
        bench, judge = self.bench, self.judge
        gaps = [[f"{_GAP}{side * turn + n}{_GAP}" for n in range(turn)] for side in range(models)]
        reference = templates.reference_for(bench, judge, question)
        case = templates.case_of(question, reference, models == 2, turn)
        _, prompt = templates.choose(bench, judge, case)
        text = prompt.template.format_map(templates.fields(question, reference, gaps))
        return (Message("system", prompt.system),) if prompt.system else (), text.split(_GAP)

    def read(self, reply: Reply, prompt: Messages, shown: Shown) -> Reading:
        """Return the reply's value, or the status that says why it has none."""
        if (unusable := read_answer(reply, prompt)).status != "ok":
            return unusable
        answers = [answer for conversation in shown for answer in conversation]
        asked = "\n".join([message.text for message in prompt])
        context = Context(answers, asked, reply.may_be_cut_off, reply.ending == "cut_off")
        return (reply.ending != "refused" and self.value(reply.content, context)) or no_value(reply)
