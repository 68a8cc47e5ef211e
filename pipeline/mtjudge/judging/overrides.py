"""Whether a judge's own prompts, references and rubric fit the questions that it will judge."""

from collections.abc import Collection
from typing import NamedTuple

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import BenchDefaults, Definition, JudgeDefinition, Question
from mtjudge.config.schema import Mode
from mtjudge.errors import some, suggest
from mtjudge.judging import templates
from mtjudge.judging.rubrics import GROUNDEDNESS, USUAL_SCALE, is_built_in, placeholders
from mtjudge.judging.scales import misfit, scale_in


class Review(NamedTuple):
    problems: list[str]
    notices: list[str]


def review_references(
    modes: Collection[Mode], bench: Bench, judge: JudgeDefinition, questions: Collection[Question]
) -> Review:
    """Check that they cover every turn that the bench's do, and each question to its end."""
    review = Review([], [])
    if judge.references is None:
        return review
    missing, unused = [], []
    for question in questions:
        own = templates.reference_for(bench.defaults, judge, question)
        if judge.references.get(question.id) and not own:
            unused.append(question.id)
        for turn in question.asked_turns:
            ends_early = bool(own) and len(own) < turn
            if ends_early or (
                templates.at_turn(question.reference, turn) and not templates.at_turn(own, turn)
            ):
                missing.append(f"{question.id} (turn {turn})")
    ids = {question.id for question in bench.questions}
    unknown = [id_ for id_ in judge.references if id_ not in ids]
    if missing:
        review.problems.append(
            f"the references lack question {some(missing)}. Add them, or leave those out."
        )
    elif len(unknown) == len(judge.references):
        review.problems.append(
            "no id in the references is a question of this bench. Check the file."
        )
    elif unknown:
        review.notices.append(f"the bench has no question {some(unknown)} for these references.")
    if unused:
        categories = some(bench.defaults.reference_categories or ())
        review.notices.append(
            f"this bench uses references only for {categories}; not for {some(unused)}."
        )
    return review


def review_prompts(
    modes: Collection[Mode], bench: Bench, judge: JudgeDefinition, questions: Collection[Question]
) -> Review:
    review = Review([], [])
    if not judge.prompts:
        return review
    known = {question.category.lower() for question in bench.questions}
    review.problems.extend(
        f"the prompt '{name}' names no category. {suggest(category, known)}"
        for name in judge.prompts
        if (category := name.partition(":")[2]) and category not in known
    )
    own, stock = {}, set()
    for category, pairwise, referenced, turn in _cases(modes, bench.defaults, judge, questions):
        name, prompt = templates.choose(bench.defaults, judge, category, pairwise, referenced, turn)
        if judge.prompts.get(name) is not prompt:
            stock.add(name)
            continue
        own[name] = prompt
        for problem in templates.problems(prompt, turn, pairwise, referenced):
            review.problems.append(f"the prompt '{name}' {problem}")
    if not own:
        review.problems.append(
            f"this sweep would use none of these prompts. It uses {some(sorted(stock))}."
        )
    elif judge.scale and (graded := sorted(n for n in stock if n.startswith("single"))):
        review.problems.append(f"'scale' does not fit the bench's prompts. Add {some(graded)}.")
    elif stock:
        review.notices.append(f"the bench's own prompts serve for {some(sorted(stock))}.")
    if silent := [name for name, p in own.items() if "[[" not in p.system + p.template]:
        review.notices.append(f"{some(silent)} asks for no [[marker]], so replies may be unparsed.")
    return review


def replaces_prompts(
    bench: BenchDefaults, judge: JudgeDefinition, questions: Collection[Question]
) -> bool:
    """Say whether the bench's own method, on these questions, uses none of the bench's prompts."""
    return all(
        templates.choose(bench, judge, *case)[1] in judge.prompts.values()
        for case in _cases(bench.modes, bench, judge, questions)
    )


def review_rubric(
    modes: Collection[Mode], bench: Bench, judge: JudgeDefinition, questions: Collection[Question]
) -> Review:
    review = Review([], [])
    if judge.rubric == GROUNDEDNESS and (bare := [q.id for q in questions if not q.context]):
        review.problems.append(
            f"'{GROUNDEDNESS}' needs documents, and question {some(bare)} has none. "
            "Add a 'context' column, or leave those out."
        )
    return review


def review_wording(name: str, judge: JudgeDefinition, stored: Collection[Definition]) -> Review:
    """Check a rubric's text. One that is `stored` has results, so its faults are only notices."""
    review = Review([], [])
    if not judge.rubric or not judge.scale or is_built_in(judge.rubric):
        return review
    scales = [
        d.scale for d in stored if isinstance(d, JudgeDefinition) and d.rubric == judge.rubric
    ]
    if names := placeholders(judge.rubric):
        (review.notices if scales else review.problems).append(
            f"nothing fills {some(names)}, so the judge would see the braces. Write out what is "
            f"meant; or, to keep it as text, put it in backticks: `{names[0]}`."
        )
    scores = f"{name} scores from {judge.scale[0]:g} to {judge.scale[1]:g}"
    if words := misfit(judge.rubric, judge.scale):
        (review.notices if judge.scale_is_set or judge.scale in scales else review.problems).append(
            f"the rubric says '{words}', but {scores}. Set 'scale' to the range that you mean, as "
            "in 'scale: [1, 5]', and word the rubric in those numbers."
        )
    elif not judge.scale_is_set:
        is_read = judge.scale == (scale_in(judge.rubric) or USUAL_SCALE)
        review.notices.append(
            f"{scores}{'' if is_read else ' as it was stored'}, higher being better. "
            "For another range, set 'scale'."
        )
    return review


def review_parser(
    modes: Collection[Mode], bench: Bench, judge: JudgeDefinition, questions: Collection[Question]
) -> Review:
    if judge.parser == "fastchat" and bench.defaults.weighted and not judge.rubric:
        return Review(
            ["the parser 'fastchat' cannot read verdicts such as [[A>>B]]. Remove it."], []
        )
    return Review([], [])


REVIEWS = {
    "references": review_references,
    "prompts": review_prompts,
    "rubric": review_rubric,
    "parser": review_parser,
}


def _cases(
    modes: Collection[Mode],
    bench: BenchDefaults,
    judge: JudgeDefinition,
    questions: Collection[Question],
) -> list[tuple[str, bool, bool, int]]:
    """List each (category, pairwise, referenced, turn) that needs a prompt."""
    cases = set()
    for question in questions:
        reference = templates.reference_for(bench, judge, question)
        for turn in question.asked_turns:
            referenced = bool(templates.at_turn(reference, turn))
            cases |= {(question.category, mode != "single", referenced, turn) for mode in modes}
    return sorted(cases)
