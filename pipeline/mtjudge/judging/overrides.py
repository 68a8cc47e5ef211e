"""Whether a judge's own prompts, references and rubric fit the questions that it will judge."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from mtjudge.benches.bench import Bench
from mtjudge.config.definitions import BenchDefaults, Definition, JudgeDefinition, Question
from mtjudge.config.schema import Mode
from mtjudge.errors import some, suggest
from mtjudge.judging import rubrics, templates
from mtjudge.judging.templates import Case, at_turn

Modes = Collection[Mode]
Asked = Collection[Question]


class Finding(NamedTuple):
    text: str
    is_problem: bool = True
    """If not, it is only a notice."""


Review = Iterator[Finding]
_notice = partial(Finding, is_problem=False)


def _references(bench: Bench, judge: JudgeDefinition, asked: Asked) -> Review:
    """Check that they cover every turn that the bench's do, and each question to its end."""
    if judge.references is None:
        return
    missing, unused = [], []
    for question in asked:
        own = templates.reference_for(bench.defaults, judge, question)
        if judge.references.get(question.id) and not own:
            unused.append(question.id)
        for turn in question.asked_turns:
            is_lost = at_turn(question.reference, turn) and not at_turn(own, turn)
            if is_lost or 0 < len(own) < turn:
                missing.append(f"{question.id} (turn {turn})")
    ids = {question.id for question in bench.questions}
    unknown = [id_ for id_ in judge.references if id_ not in ids]
    if missing:
        yield Finding(
            f"the references lack question {some(missing)}. Add them, or leave those out."
        )
    elif len(unknown) == len(judge.references):
        yield Finding("no id in the references is a question of this bench. Check the file.")
    elif unknown:
        yield _notice(f"the bench has no question {some(unknown)} for these references.")
    if unused:
        categories = some(bench.defaults.reference_categories or ())
        yield _notice(f"this bench uses references only for {categories}; not for {some(unused)}.")


def _prompts(modes: Modes, bench: Bench, judge: JudgeDefinition, asked: Asked) -> Review:
    known = {question.category.lower() for question in bench.questions}
    for name in judge.prompts:
        if (category := name.partition(":")[2]) and category not in known:
            yield Finding(f"the prompt '{name}' names no category. {suggest(category, known)}")
    own, stock = {}, set()
    for case in _cases(modes, bench.defaults, judge, asked):
        name, prompt = templates.choose(bench.defaults, judge, case)
        if judge.prompts.get(name) is not prompt:
            stock.add(name)
            continue
        own[name] = prompt
        for problem in templates.problems(prompt, case):
            yield Finding(f"the prompt '{name}' {problem}")
    if not own:
        yield Finding(f"this sweep would use none of these prompts. It uses {some(sorted(stock))}.")
    elif judge.scale and (graded := sorted(n for n in stock if n.startswith("single"))):
        yield Finding(f"'scale' does not fit the bench's prompts. Add {some(graded)}.")
    elif stock:
        yield _notice(f"the bench's own prompts serve for {some(sorted(stock))}.")
    if silent := [name for name, p in own.items() if "[[" not in p.system + p.template]:
        yield _notice(f"{some(silent)} asks for no [[marker]], so replies may be unparsed.")


def replaces_prompts(bench: BenchDefaults, judge: JudgeDefinition, asked: Asked) -> bool:
    """Say whether the bench's own method, on these questions, uses none of the bench's prompts."""
    return all(
        templates.choose(bench, judge, case)[1] in judge.prompts.values()
        for case in _cases(bench.modes, bench, judge, asked)
    )


def _rubric(judge: JudgeDefinition, asked: Asked) -> Review:
    if judge.rubric == rubrics.GROUNDEDNESS and (bare := [q.id for q in asked if not q.context]):
        yield Finding(
            f"'{judge.rubric}' needs documents, and question {some(bare)} has none. "
            "Add a 'context' column, or leave those out."
        )


def review_wording(name: str, judge: JudgeDefinition, stored: Collection[Definition]) -> Review:
    """Check a rubric's text. One that is `stored` has results, so its faults are only notices."""
    if not judge.rubric or not judge.scale or rubrics.is_built_in(judge.rubric):
        return
    judges = (each for each in stored if isinstance(each, JudgeDefinition))
    scales = [each.scale for each in judges if each.rubric == judge.rubric]
    if names := rubrics.placeholders(judge.rubric):
        yield (_notice if scales else Finding)(
            f"nothing fills {some(names)}, so the judge would see the braces. Write out what is "
            f"meant; or, to keep it as text, put it in backticks: `{names[0]}`."
        )
    scores = f"{name} scores from {judge.scale[0]:g} to {judge.scale[1]:g}"
    if words := rubrics.misfit(judge.rubric, judge.scale):
        yield (_notice if judge.scale_is_set or judge.scale in scales else Finding)(
            f"the rubric says '{words}', but {scores}. Set 'scale' to the range that you mean, as "
            "in 'scale: [1, 5]', and word the rubric in those numbers."
        )
    elif not judge.scale_is_set:
        is_read = judge.scale == (rubrics.scale_in(judge.rubric) or rubrics.USUAL_SCALE)
        scores += "" if is_read else " as it was stored"
        yield _notice(f"{scores}, higher being better. For another range, set 'scale'.")


def _parser(bench: Bench, judge: JudgeDefinition) -> Review:
    if judge.parser == "fastchat" and bench.defaults.weighted and not judge.rubric:
        yield Finding("the parser 'fastchat' cannot read verdicts such as [[A>>B]]. Remove it.")


def review(modes: Modes, bench: Bench, judge: object, asked: Asked) -> list[tuple[str, Finding]]:
    """Return what is amiss with a judge, each with the key of the sweep that it is about."""
    if not isinstance(judge, JudgeDefinition):
        return []
    found = {
        "references": _references(bench, judge, asked),
        "prompts": _prompts(modes, bench, judge, asked) if judge.prompts else (),
        "rubric": _rubric(judge, asked),
        "parser": _parser(bench, judge),
    }
    return [(key, finding) for key, findings in found.items() for finding in findings]


def _cases(modes: Modes, bench: BenchDefaults, judge: JudgeDefinition, asked: Asked) -> list[Case]:
    cases = set()
    for question in asked:
        reference = templates.reference_for(bench, judge, question)
        for turn in question.asked_turns:
            cases |= {templates.case_of(question, reference, m != "single", turn) for m in modes}
    return sorted(cases)
