"""Whether a judge's own prompts and references fit the questions that it will judge."""

from collections.abc import Collection
from typing import NamedTuple

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import JudgeDefinition, Question
from mtjudge.config.schema import SweepSpec
from mtjudge.errors import some
from mtjudge.judging import templates


class Review(NamedTuple):
    problems: list[str]
    notices: list[str]


def review_references(
    spec: SweepSpec, bench: Bench, judge: JudgeDefinition, questions: Collection[Question]
) -> Review:
    """They must cover every turn that the bench's do, and every turn of a question they begin."""
    review = Review([], [])
    if judge.references is None:
        return review
    missing, unused = [], []
    for question in questions:
        own = templates.reference_for(bench.defaults, judge, question)
        if judge.references.get(question.id) and not own:
            unused.append(question.id)
        for turn in range(1, len(question.turns) + 1):
            ends_early = bool(own) and len(own) < turn
            if ends_early or (
                templates.at_turn(question.reference, turn) and not templates.at_turn(own, turn)
            ):
                missing.append(f"{question.id} (turn {turn})")
    if missing:
        review.problems.append(
            f"the references lack question {some(missing)}. Add them, or leave those out."
        )
    elif not judge.references.keys() & {question.id for question in bench.questions}:
        review.problems.append(
            "no id in the references is a question of this bench. Check the file."
        )
    if unused:
        categories = some(bench.defaults.reference_categories or ())
        review.notices.append(
            f"this bench uses references only for {categories}; not for {some(unused)}."
        )
    return review


def review_prompts(
    spec: SweepSpec, bench: Bench, judge: JudgeDefinition, questions: Collection[Question]
) -> Review:
    review = Review([], [])
    if not judge.prompts:
        return review
    cases = {
        (
            pairwise,
            bool(templates.at_turn(templates.reference_for(bench.defaults, judge, q), turn)),
            turn,
        )
        for q in questions
        for turn in range(1, len(q.turns) + 1)
        for pairwise in {mode != "single" for mode in spec.modes}
    }
    used = set()
    for pairwise, referenced, turn in sorted(cases):
        name, prompt = templates.choose(bench.defaults, judge, pairwise, referenced, turn)
        used.add(name)
        for problem in templates.problems(prompt, turn, pairwise, referenced):
            review.problems.append(f"the prompt '{name}' {problem}")
    stock = some(sorted(used - judge.prompts.keys()))
    if not used & judge.prompts.keys():
        review.problems.append(f"this sweep would use none of these prompts. It uses {stock}.")
    elif stock:
        review.notices.append(f"the bench's own prompts serve for {stock}.")
    return review
