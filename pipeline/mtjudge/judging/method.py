"""`Method`: what is asked of a judge, and how its reply becomes a value."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, Question
from mtjudge.judging import templates
from mtjudge.judging.markers import Context
from mtjudge.judging.reading import Reading, no_value, read_answer
from mtjudge.judging.requests import Request
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Message, Messages, Reply

Shown = Sequence[templates.Answers]
"""The answers of each model that is judged, in the order in which they are shown."""


class Method(ABC):
    def __init__(self, bench: BenchDefaults, judge: JudgeDefinition) -> None:
        self.bench, self.judge = bench, judge

    @staticmethod
    @abstractmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        """Say whether this is how the judge treats the answers of so many models at once."""

    @abstractmethod
    def value(self, text: str, context: Context) -> Reading | None:
        """Read the value in a judge's text, if it holds one."""

    def request(self, question: Question, shown: Shown) -> Request:
        """Fill in the judge prompt that serves the last of the turns that are shown."""
        bench, judge = self.bench, self.judge
        reference = templates.reference_for(bench, judge, question)
        case = templates.case_of(question, reference, len(shown) == 2, len(shown[0]))
        _, prompt = templates.choose(bench, judge, case)
        text = prompt.template.format_map(templates.fields(question, reference, shown))
        system = (Message("system", prompt.system),) if prompt.system else ()
        params = layered(bench.judge_params, judge.defaults, judge.params)
        return Request((*system, Message("user", text)), params)

    def read(self, reply: Reply, prompt: Messages, shown: Shown) -> Reading:
        """Return the reply's value, or the status that says why it has none."""
        if (unusable := read_answer(reply, prompt)).status != "ok":
            return unusable
        answers = [answer for conversation in shown for answer in conversation]
        asked = "\n".join(message.text for message in prompt)
        context = Context(answers, asked, reply.may_be_cut_off, reply.ending == "cut_off")
        return (reply.ending != "refused" and self.value(reply.content, context)) or no_value(reply)
