"""Whether a judge's prompts, references, rubric and criteria fit its questions."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from mtjudge.benches.bench import Bench
from mtjudge.config.columns import cell_of, names_in
from mtjudge.config.definitions import (
    FROM_LOGS,
    BenchDefaults,
    Definition,
    JudgeDefinition,
    Question,
)
from mtjudge.config.value_types import Mode, Scale
from mtjudge.errors import some, suggest
from mtjudge.judging import rubrics, templates
from mtjudge.judging.criteria import MOST_CRITERIA, with_checklists
from mtjudge.judging.logprobs import HIGHEST_SCORE
from mtjudge.judging.placeholders import columns_in, criteria_for, is_blank, placeholders
from mtjudge.judging.templates import Case, at_turn

Modes = Collection[Mode]
Asked = Collection[Question]


class Finding(NamedTuple):
    text: str
    is_problem: bool = True
    """If not, it is only a notice."""


Review = Iterator[Finding]
_notice = partial(Finding, is_problem=False)
_OR_WHERE = "or limit the judge to the other rows with 'where'."
_SHOWN_ANYWAY = {"question", "answer", "reference", "context", "conversation", "system"}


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
    silent = [name for name, p in own.items() if "[[" not in p.system + p.template]
    if silent and judge.output != "json":
        yield _notice(f"{some(silent)} asks for no [[marker]], so replies may be unparsed.")


def replaces_prompts(bench: BenchDefaults, judge: JudgeDefinition, asked: Asked) -> bool:
    """Say whether the bench's own method, on these questions, uses none of the bench's prompts."""
    return all(
        templates.choose(bench, judge, case)[1] in judge.prompts.values()
        for case in _cases(bench.modes, bench, judge, asked)
    )


def _rubric(bench: Bench, judge: JudgeDefinition, asked: Asked, only_chat: bool) -> Review:
    if judge.rubric == rubrics.GROUNDEDNESS and (bare := [q.id for q in asked if not q.context]):
        if only_chat:
            yield Finding(
                f"'{judge.rubric}' needs documents, and question {some(bare)} has none. "
                f"Add a 'context' column, {_OR_WHERE}"
            )
        else:
            yield _notice(
                f"question {some(bare)} has no 'context', so '{judge.rubric}' can grade only the "
                "answers that come with documents of their own."
            )
    if judge.rubric == rubrics.CORRECTNESS:
        own = {q: templates.reference_for(bench.defaults, judge, q) for q in asked}
        turns = [f"{q.id} (turn {n})" for q in own for n in q.asked_turns if not at_turn(own[q], n)]
        if bare := [q.id for q in own if not any(at_turn(own[q], n) for n in q.asked_turns)]:
            yield Finding(
                f"'{judge.rubric}' needs a reference, and question {some(bare)} has none. "
                f"Add a 'reference' column, {_OR_WHERE}"
            )
        elif turns:
            yield _notice(f"question {some(turns)} has no reference, and so will get no grade.")


def review_cells(bench: Bench, judge: JudgeDefinition, asked: Asked) -> Review:
    """Check that every row has what fills the rubric."""
    for name in columns_in(judge.rubric or "") if judge.filled else ():
        if unknown := _unknown_column(name, bench):
            yield unknown
        elif blank := [q.id for q in asked if is_blank(cell_of(q, name))]:
            yield _gap(bench, f"'{name}' is blank in question {some(blank)}", "Fill it in")


def _gap(bench: Bench, cause: str, remedy: str) -> Finding:
    """Nobody writes a log by hand, and one odd row of it must not stop the rest."""
    if bench.source in FROM_LOGS:
        return _notice(f"{cause}, so its grade will be missing. Leave such rows out with 'where'.")
    return Finding(f"{cause}. {remedy}, {_OR_WHERE}")


def _unknown_column(name: str, bench: Bench) -> Finding | None:
    if any(cell_of(question, name) is not None for question in bench.questions):
        return None
    advice = suggest(name, names_in(bench.questions))
    if name.lower() in _SHOWN_ANYWAY:
        advice = f"The judge is shown the {name.lower()} anyway, so call it that, with no braces."
    return Finding(
        f"nothing fills {{{name}}}, since no row has such a column. {advice} "
        f"To keep it as text, put it in backticks: `{{{name}}}`."
    )


def _criteria(bench: Bench, written: Collection[str], asked: Asked) -> Review:
    if unknown := [*filter(None, (_unknown_column(name, bench) for name in columns_in(*written)))]:
        yield from unknown
        return
    counts = {question.id: len(criteria_for(written, question)) for question in asked}
    if none := [id_ for id_, count in counts.items() if not count]:
        cause = f"question {some(none)} has no criterion, since its cells are blank"
        yield _gap(bench, cause, "Fill one in")
    if many := [id_ for id_, count in counts.items() if count > MOST_CRITERIA]:
        yield Finding(
            f"question {some(many)} has more than {MOST_CRITERIA} criteria. "
            "Share them among several judges."
        )


def _pass_mark(judge: JudgeDefinition, scale: Scale) -> Review:
    if judge.pass_mark is not None and not scale[0] <= judge.pass_mark <= scale[1]:
        what = "the share of criteria met" if judge.criteria else "the scale"
        yield Finding(
            f"'pass' is {judge.pass_mark:g}, but {what} runs from {scale[0]:g} to {scale[1]:g}. "
            "Give a number in that range."
        )


def review_wording(name: str, judge: JudgeDefinition, stored: Collection[Definition]) -> Review:
    """Check a rubric's text. One that is `stored` has results, so its faults are only notices."""
    if not judge.rubric or not judge.scale or rubrics.is_built_in(judge.rubric):
        return
    judges = (each for each in stored if isinstance(each, JudgeDefinition))
    scales = [each.scale for each in judges if each.rubric == judge.rubric]
    yield from _pass_mark(judge, judge.scale)  # A stored scale may be another than was checked.
    if not judge.filled and (names := placeholders(judge.rubric)):
        yield _notice(
            f"nothing fills {some(names)}, since {name} was stored before columns could, and the "
            "judge sees the braces. To have it filled, set a new 'revision', which grades every "
            "answer again."
        )
    scores = f"{name} scores from {judge.scale[0]:g} to {judge.scale[1]:g}"
    if judge.pass_fail:
        if (own := rubrics.scale_in(judge.rubric)) and own != judge.scale:
            yield _notice(
                f"the rubric scores from {own[0]:g} to {own[1]:g}, but {name} gives only PASS or "
                "FAIL. Say what passes, or set 'pass' in place of 'scale'."
            )
    elif words := rubrics.misfit(judge.rubric, judge.scale):
        remedy = (
            "For a pass or a fail, set 'scale: pass-fail'."
            if rubrics.asks_pass_or_fail(words)
            else "Set 'scale' to the range that you mean, as in 'scale: [1, 5]', and word the "
            "rubric in those numbers."
        )
        yield (_notice if judge.scale_is_set or judge.scale in scales else Finding)(
            f"the rubric says '{words}', but {scores}. {remedy}"
        )
    elif not judge.scale_is_set:
        is_read = judge.scale == (rubrics.scale_in(judge.rubric) or rubrics.USUAL_SCALE)
        scores += "" if is_read else " as it was stored"
        yield _notice(f"{scores}, higher being better. For another range, set 'scale'.")


def _parser(bench: Bench, judge: JudgeDefinition) -> Review:
    if judge.parser == "fastchat" and (judge.pass_fail or judge.criteria):
        yield Finding("the parser 'fastchat' reads no pass, fail or criteria. Remove it.")
    elif judge.parser == "fastchat" and bench.defaults.weighted and not judge.rubric:
        yield Finding("the parser 'fastchat' cannot read verdicts such as [[A>>B]]. Remove it.")


def _output(modes: Modes, bench: BenchDefaults, judge: JudgeDefinition) -> Review:
    if judge.output == "json" and judge.parser == "fastchat":
        yield Finding("the parser 'fastchat' reads no JSON. Remove one of the two.")
    is_label = set(modes) != {"single"} and templates.asks_for_a_label(bench, judge)
    if is_label and judge.output == "json":
        yield Finding("this bench's prompt asks for one token, and not for JSON. Remove 'output'.")
    if judge.output != "logprobs":
        return
    low, high = judge.scale or bench.scale
    what = None
    if judge.criteria or (judge.pass_fail and "single" in modes):
        what = "criteria" if judge.criteria else "a pass or a fail"
    elif "single" in modes and (low % 1 or high % 1 or low < 0 or high > HIGHEST_SCORE):
        what = f"scores from {low:g} to {high:g}"
    elif set(modes) != {"single"} and templates.has_five_levels(bench, judge):
        what = "verdicts such as [[A>>B]]"
    if what:
        yield Finding(
            f"'logprobs' weighs whole scores from 0 to {HIGHEST_SCORE}, or the verdicts A, B and "
            f"tie, and not {what}. Use 'json' or 'text'."
        )


def review(
    modes: Modes, bench: Bench, judge: object, asked: Asked, only_chat: bool
) -> list[tuple[str, Finding]]:
    """Return what is amiss with a judge, each with the key of the sweep that it is about.

    `only_chat` says that every model is a chat model, and so brings no documents of its own.
    """
    if not isinstance(judge, JudgeDefinition):
        return []
    if "single" in modes and bench.defaults.checklist_column and judge.prompts:
        cause = f"{bench.name} is graded by its checklists, which 'prompts' cannot show."
        return [("prompts", Finding(f"{cause} Remove it, or use 'rubric' or 'criteria'."))]
    judge = with_checklists(bench.defaults, judge) if "single" in modes else judge
    found = {
        "references": _references(bench, judge, asked),
        "prompts": _prompts(modes, bench, judge, asked) if judge.prompts and asked else (),
        "rubric": _rubric(bench, judge, asked, only_chat),
        "criteria": _criteria(bench, judge.criteria, asked) if judge.criteria else (),
        "pass": _pass_mark(judge, judge.scale or bench.defaults.scale),
        "parser": _parser(bench, judge),
        "output": _output(modes, bench.defaults, judge),
    }
    return [(key, finding) for key, findings in found.items() for finding in findings]


def _cases(modes: Modes, bench: BenchDefaults, judge: JudgeDefinition, asked: Asked) -> list[Case]:
    cases = set()
    for question in asked:
        reference = templates.reference_for(bench, judge, question)
        for turn in question.asked_turns:
            cases |= {templates.case_of(question, reference, m != "single", turn) for m in modes}
    return sorted(cases)
