"""Judge prompts: which one serves a turn, what fills it, and whether it can be filled."""

import re
from collections.abc import Iterator, Sequence
from string import Formatter
from typing import NamedTuple

from mtjudge.benches.readers import prompt_name
from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, Prompt, Question, Reference
from mtjudge.errors import suggest

Answers = Sequence[str]
"""One model's answers, from turn 1 to the turn that is judged."""


def reference_for(bench: BenchDefaults, judge: JudgeDefinition, question: Question) -> Reference:
    if judge.references is None:
        return question.reference
    if bench.reference_categories and question.category not in bench.reference_categories:
        return ()
    return judge.references.get(question.id, ())


def at_turn(reference: Reference, turn: int) -> str | None:
    return reference[turn - 1] if turn <= len(reference) else None


def choose(
    bench: BenchDefaults, judge: JudgeDefinition, pairwise: bool, referenced: bool, turn: int
) -> tuple[str, Prompt]:
    name = prompt_name(pairwise, referenced, later_turn=turn > 1)
    return name, judge.prompts.get(name) or bench.prompts[name]


def fields(question: Question, reference: Reference, shown: Sequence[Answers]) -> dict[str, object]:
    """Every placeholder's text. A name with no number means the turn that is judged."""
    turn = len(shown[0])
    asked = question.turns[:turn]
    found: dict[str, object] = {"question": asked[-1]}
    by_turn: dict[str, Sequence[str]] = {"question": asked}
    for side, said in zip(("_a", "_b") if len(shown) == 2 else ("",), shown, strict=True):
        found[f"answer{side}"], by_turn[f"answer{side}"] = said[-1], said
        found[f"conversation{side}"] = _Conversation(asked, said)
    if expected := at_turn(reference, turn):
        found["reference"] = expected
        by_turn["ref_answer"] = [text or "" for text in reference[:turn]]
    for name, texts in by_turn.items():
        for number, text in enumerate(texts, 1):
            found[f"{name}_{number}"] = text
    return found


class _Conversation(NamedTuple):
    """Written out only if a template uses it."""

    asked: Sequence[str]
    said: Answers

    def __str__(self) -> str:
        return "\n".join(
            f"<user>\n{message}\n</user>\n<assistant>\n{answer}\n</assistant>"
            for message, answer in zip(self.asked, self.said, strict=True)
        )


def problems(prompt: Prompt, turn: int, pairwise: bool, referenced: bool) -> Iterator[str]:
    """Why the template could not be filled at this turn, or would not show what is judged."""
    try:
        parts = [part for part in Formatter().parse(prompt.template) if part[1] is not None]
    except ValueError:
        yield "has a lone brace. Write {{ or }} for a brace that is text."
        return
    blank = ("x",) * turn
    known = fields(Question("", "", blank), blank if referenced else (), [blank] * (1 + pairwise))
    used = {str(name) for _, name, _, _ in parts}
    for name in sorted(used - known.keys()):
        yield f"uses {{{name}}}, which has no text at turn {turn}. {suggest(name, known)}"
    if any(spec or conversion for _, _, spec, conversion in parts):
        yield "has ':' or '!' within braces. Write {{ and }} for braces that are text."
    for side in ("_a", "_b") if pairwise else ("",):
        if not any(re.fullmatch(f"conversation{side}|answer{side}(_{turn})?", n) for n in used):
            yield f"does not show the answer to turn {turn}. Use {{conversation{side}}}."
