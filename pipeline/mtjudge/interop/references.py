"""A file of answers that is also its bench, and answers that equal their references."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from pathlib import Path

from mtjudge.benches.bench import Bench
from mtjudge.benches.columns import is_column
from mtjudge.benches.own_references import Referenced, is_bench_file, is_its_log, own_references
from mtjudge.config.definitions import Question
from mtjudge.display import counted
from mtjudge.interop.result_file import ResultFile
from mtjudge.judging.templates import at_turn


def without_own_references(bench: Bench, path: Path, files: Iterable[ResultFile]) -> Bench:
    """A bench takes a last reply for the reference, which is wrong if that reply is to be judged.

    Where the answers are in another file, the references may be meant for other models. They stay,
    and a run refuses to judge these answers by them.
    """
    questions = {question.id: question for question in bench.questions}
    notices, dropped = list(bench.notices), set()
    for file in files:
        is_own = is_bench_file(file.path, bench.name, path)
        if is_own and path.is_file():
            for item in file.items:  # The bench has stored them.
                item.left_out = {part for part in item.left_out if not is_column(part.strip("'"))}
        is_log = is_its_log(file.path, bench.name, path)
        for model, answers in _referenced(file, questions):
            own = own_references(answers, is_log)
            if own and is_own:
                dropped |= {(answer.question_id, answer.turn) for answer in own}
            elif own or all(answer.is_same for answer in answers):
                notices.append(
                    f"{file.path}: the answers of '{model}' are their references, word for word. "
                    + (
                        "No run will judge them by those references."
                        if own
                        else "They are short, so that is taken to mean that they are right."
                    )
                )
    if dropped:
        notices.append(
            f"The bench '{bench.name}' is stored without {counted(len(dropped), 'reference')}, "
            f"which are the very answers to be judged. In a sweep, write 'bench: {bench.name}'."
        )
    kept = [_without(question, dropped) for question in bench.questions]
    return replace(bench, questions=kept, notices=notices)


def _referenced(
    file: ResultFile, questions: Mapping[str, Question]
) -> Iterator[tuple[str, list[Referenced]]]:
    by_model: defaultdict[str, list[Referenced]] = defaultdict(list)
    for item, entry in file.entries():
        if entry.text and (reference := at_turn(questions[item.question_id].reference, entry.turn)):
            answer = Referenced(item.question_id, entry.turn, entry.text, reference)
            by_model[entry.model].append(answer)
    return iter(by_model.items())


def _without(question: Question, dropped: Set[tuple[str, int]]) -> Question:
    numbered = list(enumerate(question.reference, 1))
    if dropped.isdisjoint((question.id, turn) for turn, _ in numbered):
        return question
    kept = tuple(None if (question.id, turn) in dropped else text for turn, text in numbered)
    return replace(question, reference=kept if any(kept) else ())
