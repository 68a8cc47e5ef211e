"""`Method`: what is asked of a judge, and how its reply becomes a value."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from mtjudge.config.columns import cell_of
from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, Question
from mtjudge.config.value_types import Params
from mtjudge.judging import rubrics, templates
from mtjudge.judging.markers import Context
from mtjudge.judging.placeholders import columns_in, criteria_for, filled, is_blank
from mtjudge.judging.reading import Reading, no_value, read_answer
from mtjudge.judging.requests import Request
from mtjudge.judging.steps import stated_names
from mtjudge.judging.tool_calls import for_a_judge
from mtjudge.judging.traces import EXPLANATION, Trace, trace_of
from mtjudge.providers.parameters import layered
from mtjudge.providers.values import Answer, Message, Messages, Reply

Shown = Sequence[templates.Answers]
"""The answers of each model that is judged, in the order in which they are shown."""
FUTURE_ANSWER = "\0to come "
"""A plan's stand-in for an answer starts so. It may yet come with documents."""
_NO_DOCUMENTS = Reading("empty", "no_documents", "neither the answer nor its row has a document")
_NO_REFERENCE = Reading("empty", "no_reference", "the turn has no reference")
_NO_COLUMN = Reading("empty", "no_column", "the row has nothing to fill a placeholder with")
_IDENTICAL = Reading(
    "ok", message="the two answers are identical", choice="tie", weight=1, probability=0.5
)
NOTHING_TO_JUDGE: dict[Messages, Reading] = {
    (Message("user", f"Not judged: {why.message}."),): why
    for why in (_NO_DOCUMENTS, _NO_REFERENCE, _NO_COLUMN, _IDENTICAL)
}
"""These stand in for a prompt where a judge has nothing to go by. Each has its result."""
_PROMPT_FOR = {why: prompt for prompt, why in NOTHING_TO_JUDGE.items()}
_PROMPTS_KEPT = 32
_GAP = f"\0{secrets.token_hex(8)}\0"


class Method(ABC):
    def __init__(self, bench: BenchDefaults, judge: JudgeDefinition) -> None:
        self.bench, self.judge = bench, judge
        self.scale = judge.scale or bench.scale
        self._params = layered(bench.judge_params, self.own_params(), judge.defaults, judge.params)
        self._prompt = lru_cache(_PROMPTS_KEPT)(self._with_gaps)

    @staticmethod
    @abstractmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        """Say whether this is how the judge treats the answers of so many models at once."""

    @staticmethod
    def suits(bench: BenchDefaults, judge: JudgeDefinition) -> bool:
        """Override this for a method that only some benches' prompts call for."""
        return True

    @abstractmethod
    def value(self, text: str, context: Context) -> Reading | None:
        """Read the value in a judge's text, if it holds one."""

    def own_fields(self, question: Question, turn: int) -> dict[str, str]:
        """Return the text of any placeholders that only this method's templates have."""
        return {}

    def own_params(self) -> Params:
        """Return the parameters that this method needs. The judge's own replace them."""
        return {}

    def closing(self) -> str:
        """Return what follows the filled-in template."""
        return ""

    def value_of(self, reply: Reply, context: Context) -> Reading | None:
        """Override this to read more of a reply than its text."""
        return self.value(reply.content, context)

    def request(self, question: Question, shown: Shown, models: Sequence[object] = ()) -> Request:
        """Fill in the judge prompt that serves the last of the turns that are shown.

        `models` are the definitions of those who answered, which may offer tools.
        """
        answers = [text for said in shown for text in said]
        # An answer that is made up after an empty search must not escape its grade.
        needs_own = self.judge.rubric == rubrics.GROUNDEDNESS and not question.context
        traces = [[trace_of(text, with_empty_search=needs_own) for text in said] for said in shown]
        if lack := self._lack(question, shown, traces):
            return Request(_PROMPT_FOR[lack], self._params)
        if self.judge.rubric == rubrics.GROUNDEDNESS and any(own[-1].documents for own in traces):
            # An answer's own documents replace the row's, which go to a rival that has none.
            for own in traces:
                own[-1] = own[-1]._replace(documents=own[-1].documents or question.context)
            question = replace(question, context=())
        tools = stated_names(question, models)
        system, pieces = self._prompt(question, len(shown[0]), len(shown), tools)
        in_order = [trace for own in traces for trace in own]
        if not all(trace.is_empty for trace in in_order):
            # A plain answer is wrapped too, or it could forge what the judge is told to trust.
            answers = list(map(Trace.before, in_order, answers))
            system = "\n\n".join(filter(None, (system, EXPLANATION)))
        text = pieces.copy()
        text[1::2] = [answers[int(number)] for number in pieces[1::2]]
        opening = (Message("system", system),) if system else ()
        asked = Message("user", "".join(text))
        if any(by_turn := question.images[: len(shown[0])]):
            note = templates.about_images(by_turn)
            asked = Message("user", f"{note}\n\n{asked.text}", sum(by_turn, ()))
        return Request((*opening, asked), self._params)

    def _lack(self, question: Question, shown: Shown, traces: list[list[Trace]]) -> Reading | None:
        # In both orders a judge's leaning to one place cancels out. In one it would be a win.
        if self.bench.orders == "one" and traces[1:] == traces[:1] and shown[1] == shown[0]:
            return _IDENTICAL
        if question.recorded and self._lacks_a_column(question):
            return _NO_COLUMN
        if self.judge.rubric == rubrics.CORRECTNESS:
            reference = templates.reference_for(self.bench, self.judge, question)
            return None if templates.at_turn(reference, len(shown[0])) else _NO_REFERENCE
        if self.judge.rubric == rubrics.GROUNDEDNESS and not question.context:
            for said, own in zip(shown, traces, strict=True):
                if not (any(t.has_sources for t in own) or said[-1].startswith(FUTURE_ANSWER)):
                    return _NO_DOCUMENTS
        return None

    def _lacks_a_column(self, question: Question) -> bool:
        if self.judge.criteria:
            return not criteria_for(self.judge.criteria, question)
        names = columns_in(self.judge.rubric or "") if self.judge.filled else ()
        return any(is_blank(cell_of(question, name)) for name in names)

    def _with_gaps(
        self, question: Question, turn: int, models: int, tools: frozenset[str]
    ) -> tuple[str, list[str]]:
        """Fill in all but the answers, since that much is the same for every model.

        Return the system prompt, and the rest in pieces. Every second piece
        is the number of the answer that goes there.
        """
        bench, judge = self.bench, self.judge
        gaps = [[f"{_GAP}{side * turn + n}{_GAP}" for n in range(turn)] for side in range(models)]
        reference = templates.reference_for(bench, judge, question)
        if tools:
            reference = tuple(for_a_judge(each, tools) for each in reference)
        case = templates.case_of(question, reference, models == 2, turn)
        _, prompt = templates.choose(bench, judge, case)
        fields, system = templates.fields(question, reference, gaps), prompt.system
        fields.update(self.own_fields(question, turn))
        if judge.filled and judge.rubric:
            system = system.replace(judge.rubric, filled(judge.rubric, question), 1)
        return system, (prompt.template.format_map(fields) + self.closing()).split(_GAP)

    def read(self, reply: Reply, prompt: Messages, shown: Shown) -> Reading:
        """Return the reply's value, or the status that says why it has none."""
        if (unusable := NOTHING_TO_JUDGE.get(prompt) or read_answer(reply, prompt)).status != "ok":
            return unusable
        answers = [
            trace_of(answer).before(answer) if isinstance(answer, Answer) else answer
            for conversation in shown
            for answer in conversation
        ]
        asked = "\n".join([message.text for message in prompt])
        context = Context(answers, asked, reply.may_be_cut_off, reply.ending == "cut_off")
        return (reply.ending != "refused" and self.value_of(reply, context)) or no_value(reply)
