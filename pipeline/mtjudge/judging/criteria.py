"""Criteria: in one call, the judge says of each statement whether the answer meets it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from mtjudge.config.definitions import BenchDefaults, JudgeDefinition, Question
from mtjudge.judging.markers import Context, read_met
from mtjudge.judging.method import Method
from mtjudge.judging.placeholders import criteria_for
from mtjudge.judging.reading import Reading, unparsed
from mtjudge.judging.reasoning import without_reasoning

MOST_CRITERIA = 50
# The prompt lists them first and one to a line, so no other text can pass for the list.
_LISTED = re.compile(r"^<criteria>\n((?:\d+\. .*\n)*)", re.MULTILINE)
# 1.    **2)**    - Criterion 3:    but not 1.5
_NUMBERED = re.compile(
    r"^[ *_#-]{0,8}(?:criterion #?)?(\d{1,4})[*_]{0,2}(?:[.):](?!\d)| [-\u2013\u2014] )[*_]{0,2}",
    re.IGNORECASE | re.MULTILINE,
)
_ALL_FENCED = re.compile(r"\s*```\w*\n((?:(?!```).)*)```\s*", re.DOTALL)
_QUOTATION = re.compile(r"^ *```.*?^ *```|^ *>[^\n]*", re.DOTALL | re.MULTILINE)
_VERDICT = re.compile(
    r"[*`]*(?:(?:verdict|met)[*_]*:[*_ ]*)?\[\[ ?(?:yes|no) ?\]\][*`.]*"
    r"|\A\W*(?:yes|no)[*_]*(?:[.,:;]| [-\u2013\u2014]|\s*\Z)[*_]*",
    re.IGNORECASE,
)


class CriteriaMethod(Method):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return bool(judge.criteria)

    def own_fields(self, question: Question, turn: int) -> dict[str, str]:
        column = self.bench.checklist_column
        if column and isinstance(by_turn := question.meta.get(column), list):
            question = replace(question, meta=question.meta | {column: by_turn[turn - 1]})
        criteria = criteria_for(self.judge.criteria or (), question)
        return {"criteria": "\n".join(f"{n}. {text}" for n, text in enumerate(criteria, 1))}

    def value(self, text: str, context: Context) -> Reading | None:
        # Every entry of a reply that was cut off may be a draft, and its last may be half.
        if context.surely_cut_off or (context.cut_off and not text.rstrip().endswith("]]")):
            return None
        criteria = criteria_in(context.prompt)
        context = context._replace(answers=[*context.answers, *criteria])
        entries = sorted(_entries(text, context))
        if wrong := misnumbered([number for number, _ in entries], criteria):
            return wrong
        marks = []
        for number, entry in entries:
            if (met := read_met(entry, context)) is None:
                return unparsed(f"the judge gave no one yes or no for criterion {number}")
            marks.append((met, _VERDICT.sub("", entry).strip(" \n-:\u2013\u2014") or None))
        return marked(criteria, marks)


def with_checklists(bench: BenchDefaults, judge: JudgeDefinition) -> JudgeDefinition:
    """Give the bench's checklists to a judge that has no standard of its own.

    They are no part of its stored definition, so that it is one version on every bench.
    """
    if not bench.checklist_column or judge.rubric or judge.criteria or judge.check:
        return judge
    return judge.model_copy(update={"criteria": (f"{{{bench.checklist_column}}}",)})


def criteria_in(prompt: str) -> list[str]:
    listed = _LISTED.search(prompt)
    assert listed
    return [line.partition(" ")[2] for line in listed[1].splitlines()]


def misnumbered(numbers: list[int], criteria: Sequence[str]) -> Reading | None:
    if numbers == [*range(1, len(criteria) + 1)]:
        return None
    found = ", ".join(map(str, numbers[:MOST_CRITERIA])) or "none"
    return unparsed(f"the criteria are 1 to {len(criteria)}, and the judge's are {found}")


def marked(criteria: Sequence[str], marks: Sequence[tuple[bool, str | None]]) -> Reading:
    """Return the grade, given whether each criterion is met and why."""
    details = [
        {"criterion": criterion, "met": met, "reason": reason}
        for criterion, (met, reason) in zip(criteria, marks, strict=True)
    ]
    share = sum(met for met, _ in marks) / len(marks)
    return Reading("ok", score=share, details=json.dumps(details, ensure_ascii=False))


def _entries(reply: str, context: Context) -> list[tuple[int, str]]:
    """Split the judge's own words at each line that starts with a number."""
    text = without_reasoning(reply, not context.cut_off)
    fenced = _ALL_FENCED.fullmatch(text)
    lines = _QUOTATION.sub("", fenced[1] if fenced else text).splitlines()
    said = [" ".join(answer.split()) for answer in context.answers if _NUMBERED.search(answer)]

    def is_copied(line: str) -> bool:
        return bool(_NUMBERED.match(line)) and any(" ".join(line.split()) in each for each in said)

    _, *parts = _NUMBERED.split("\n".join(line for line in lines if not is_copied(line)))
    return list(zip(map(int, parts[::2]), map(str.strip, parts[1::2]), strict=True))
