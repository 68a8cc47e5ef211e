"""Judge prompts: which one serves a turn, what fills it, and whether it can be filled."""

import re
from collections.abc import Iterator, Sequence
from string import Formatter
from typing import NamedTuple

from mtjudge.benches.prompts import names_that_serve
from mtjudge.config.definitions import (
    BenchDefaults,
    Image,
    JudgeDefinition,
    Prompt,
    Question,
    Reference,
)
from mtjudge.errors import suggest
from mtjudge.judging.recorded import written_out

Answers = Sequence[str]
"""One model's answers, from turn 1 to the turn that is judged."""
Case = tuple[str, bool, bool, int]
"""What decides the prompt: the category, whether it is pairwise and referenced, and the turn."""


def reference_for(bench: BenchDefaults, judge: JudgeDefinition, question: Question) -> Reference:
    if judge.references is None:
        return question.reference
    if bench.reference_categories and question.category not in bench.reference_categories:
        return ()
    return judge.references.get(question.id, ())


def at_turn(reference: Reference, turn: int) -> str | None:
    return reference[turn - 1] if turn <= len(reference) else None


def case_of(question: Question, reference: Reference, pairwise: bool, turn: int) -> Case:
    return question.category, pairwise, bool(at_turn(reference, turn)), turn


def choose(bench: BenchDefaults, judge: JudgeDefinition, case: Case) -> tuple[str, Prompt]:
    """Return the judge's own prompt if any serves, and else the bench's, with its name."""
    category, pairwise, referenced, turn = case
    names = names_that_serve(category, pairwise, referenced, turn > 1)
    tables = judge.rubric_prompts or judge.prompts, bench.prompts
    return next((name, prompts[name]) for prompts in tables for name in names if name in prompts)


def has_five_levels(bench: BenchDefaults, judge: JudgeDefinition) -> bool:
    """Say whether the judge is asked for verdicts such as [[A>>B]]."""
    for prompts in judge.rubric_prompts or judge.prompts, bench.prompts:
        if pairwise := [each for name, each in prompts.items() if name.startswith("pair")]:
            return any("A>B" in each.system + each.template for each in pairwise)
    return False


def asks_for_a_label(bench: BenchDefaults, judge: JudgeDefinition) -> bool:
    """Say whether the judge gets the bench's own pairwise prompt, and that asks for one token."""
    own = judge.rubric_prompts or judge.prompts
    return bool(bench.labels) and not any(name.startswith("pair") for name in own)


def documents(question: Question) -> str:
    return "\n".join(f"<document>\n{text}\n</document>" for text in question.context)


def user_messages(question: Question, turn: int) -> Sequence[str]:
    """Return the user's messages up to `turn`, with any documents leading the first."""
    if not question.context:
        return question.turns[:turn]
    return (f"{documents(question)}\n\n{question.turns[0]}", *question.turns[1:turn])


def about_images(by_turn: Sequence[Sequence[Image]]) -> str:
    """Tell a judge whose images it is shown. Any change makes users pay again for their grades."""
    turns = [turn for turn, own in enumerate(by_turn, 1) for _ in own]
    places = (f"Image {n} came with the user's turn {turn}." for n, turn in enumerate(turns, 1))
    opening = "The user sent the attached images, and whoever answered saw them."
    return " ".join([opening, *places])


class Fields(dict[str, object]):
    """A placeholder may be in capitals, as Arena-Hard's are."""

    def __missing__(self, name: str) -> object:
        return self[name.lower()]


def fields(question: Question, reference: Reference, shown: Sequence[Answers]) -> Fields:
    """Return every placeholder's text. A name with no number means the turn that is judged."""
    turn = len(shown[0])
    asked = question.turns[:turn]
    found = Fields(question=asked[-1], system=question.system or "", context=documents(question))
    by_turn: dict[str, Sequence[str]] = {"question": asked}
    for side, said in zip(("_a", "_b") if len(shown) == 2 else ("",), shown, strict=True):
        found[f"answer{side}"], by_turn[f"answer{side}"] = said[-1], said
        found[f"conversation{side}"] = _Transcript(question, said, _TAGGED)
        found[f"dialogue{side}"] = _Transcript(question, said, _LABELLED)
    if expected := at_turn(reference, turn):
        found["reference"] = expected
        by_turn["ref_answer"] = [text or "" for text in reference[:turn]]
    for name, texts in by_turn.items():
        for number, text in enumerate(texts, 1):
            found[f"{name}_{number}"] = text
    return found


# How a system prompt is written, and then each turn.
_TAGGED = "<system>\n{}\n</system>\n", "<user>\n{}\n</user>\n<assistant>\n{}\n</assistant>\n"
_LABELLED = "System: {}\n\n", "Human: {}\n\nAssistant: {}\n\n"


class _Transcript(NamedTuple):
    """A conversation, which is written out only if a template uses it."""

    question: Question
    said: Answers
    style: tuple[str, str]

    def __str__(self) -> str:
        if recorded := self.question.recorded:
            return written_out(recorded, self.said, tagged=self.style is _TAGGED)
        system, (opening, turn) = self.question.system, self.style
        turns = map(turn.format, user_messages(self.question, len(self.said)), self.said)
        text = (opening.format(system) if system else "") + "".join(turns)
        return text.removesuffix(turn[len(turn.rstrip()) :])


def problems(prompt: Prompt, case: Case) -> Iterator[str]:
    """Say why the template cannot be filled at this turn, or would not show what is judged."""
    try:
        parts = [part for part in Formatter().parse(prompt.template) if part[1] is not None]
    except ValueError:
        yield "has a lone brace. Write {{ or }} for a brace that is text."
        return
    _, pairwise, referenced, turn = case
    blank = ("x",) * turn
    known = fields(Question("", "", blank), blank if referenced else (), [blank] * (1 + pairwise))
    used = {str(name).lower() for _, name, _, _ in parts}
    for name in sorted(used - known.keys()):
        yield f"uses {{{name}}}, which has no text at turn {turn}. {suggest(name, known)}"
    if any(spec or conversion for _, _, spec, conversion in parts):
        yield "has ':' or '!' within braces. Write {{ and }} for braces that are text."
    for side in ("_a", "_b") if pairwise else ("",):
        showing = f"(conversation|dialogue){side}|answer{side}(_{turn})?"
        if not any(re.fullmatch(showing, name) for name in used):
            yield f"does not show the answer to turn {turn}. Use {{conversation{side}}}."
