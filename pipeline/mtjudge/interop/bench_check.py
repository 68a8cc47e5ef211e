"""Checks that a file's rows are about a bench's questions, and leaves out those that are not."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from unicodedata import normalize

from mtjudge.benches.bench import Bench
from mtjudge.benches.ids import find_id, plain_id
from mtjudge.config.definitions import FROM_RESULTS, Question
from mtjudge.display import counted
from mtjudge.errors import some
from mtjudge.interop.result_file import Item, Note, ResultFile

_UNKNOWN_ID = Note("unknown_id", "left out", "the bench has no question with this id")
_UNKNOWN_TURN = Note("unknown_turn", "left out", "the bench does not ask this turn")
_EXTRA_TURNS = Note("extra_turns", "kept", "it has more turns than the question; those are dropped")
_FEWER_TURNS = Note("fewer_turns", "kept", "it has fewer turns than the question")
_REWORDED = Note("reworded", "kept", "its question is not worded as the bench's")
_AFTER_FAILURE = Note("after_failure", "no value", "an answer follows a turn that failed")
_REMEDY = "Name its bench with --bench: a public one, a file of questions, or any new name."


def with_questions_of(bench: Bench, files: Iterable[ResultFile]) -> Bench:
    """Add the files' questions and turns to a bench that is known only from results."""
    if bench.source != FROM_RESULTS:
        return bench
    questions = {question.id: question for question in bench.questions}
    for item in (item for file in files for item in file.items if item.turns):
        item.question_id = plain_id(item.question_id, questions.__contains__)
        known = questions.get(item.question_id) or Question(item.question_id, "general", ())
        texts = dict(enumerate(known.turns, 1))
        last = max(len(known.turns), *item.turns)
        questions[known.id] = replace(
            known,
            category=(known.category == "general" and item.category) or known.category,
            turns=tuple(texts.get(n) or item.asked.get(n, "") for n in range(1, last + 1)),
        )
    return replace(bench, questions=sorted(questions.values(), key=lambda q: (len(q.id), q.id)))


def check_against_bench(
    file: ResultFile, bench: str, questions: Mapping[str, Question], remedy: str = _REMEDY
) -> str | None:
    """Leave out the rows that are not the bench's. If most are not, return an error message."""
    if not file.items:
        note, lines = next(iter(file.notes.items()), (None, [1]))
        cause = note.cause if note else "it holds no result"
        return f"{file.path}:{lines[0]}: {cause}, and no row can be taken. Check the file."
    for item in file.items:
        if item.question_id not in questions:  # pandas writes 81.0 in a column that has a gap.
            plain = re.sub(r"^(\d+)\.0+$", r"\1", normalize("NFKC", item.question_id))
            item.question_id = find_id(plain, questions.__contains__) or plain
    ids = dict.fromkeys(item.question_id for item in file.items)
    if len(unknown := [id_ for id_ in ids if id_ not in questions]) * 2 > len(ids):
        return (
            f"{file.path}: {len(unknown):,} of its {counted(len(ids), 'question id')} are not in "
            f"{bench} ({some(unknown, 3)}). {remedy}"
        )
    kept, compared, reworded = [], 0, []
    for item in file.items:
        question = questions.get(item.question_id)
        notes = _drop_unasked_turns(item, question) if question else [_UNKNOWN_ID]
        for note in notes:
            file.notes[note].append(item.line)
        if question and not any(note.effect == "left out" for note in notes):
            kept.append(item)
            _note_differences(item, question)
            if checks := _same_wording(item, question):
                compared += 1
                reworded += [] if all(checks) else [item.line]
    if len(reworded) * 2 > compared:
        return (
            f"{file.path}:{reworded[0]}: the question in this row is not that of {bench}, and so "
            f"it is in {len(reworded):,} of {counted(compared, 'row')}. {remedy}"
        )
    file.notes[_REWORDED] += reworded
    file.items = kept
    return None


def _drop_unasked_turns(item: Item, question: Question) -> list[Note]:
    asked = question.asked_turns
    if item.votes or any(entry.judge for entry in item.entries):
        return [] if item.turns[0] in asked else [_UNKNOWN_TURN]
    answers = [entry for entry in item.entries if entry.turn in asked]
    if not answers:
        return [_UNKNOWN_TURN]
    notes = [_EXTRA_TURNS] if item.turns[-1] > asked[-1] else []
    earlier = zip(item.entries, question.history[: question.first_turn - 1], strict=False)
    if any(e.turn not in asked and (e.text or "").split() != own.split() for e, own in earlier):
        item.left_out.add("earlier replies that are not the bench's history")
    notes += [_FEWER_TURNS] if len(answers) < len(asked) else []
    # FastChat goes on after a failed turn, and shows the model $ERROR$ as its own reply.
    sound = {0} if not question.history else set(range(len(question.turns)))
    for position, answer in enumerate(answers):
        if answer.turn - 1 not in sound and answer.status != "failed":
            answers[position] = answer.without_value("failed", _AFTER_FAILURE)
            notes.append(_AFTER_FAILURE)
        elif answer.status != "failed":
            sound.add(answer.turn)
    item.entries = answers
    return list(dict.fromkeys(notes))


def _note_differences(item: Item, question: Question) -> None:
    """Note a system message or a category as left out, if the bench has a different one."""
    if item.system and item.system.split() != (question.system or "").split():
        item.left_out.add("a system message")
    if item.category and item.category.strip() != question.category.strip():
        item.left_out.add("'category'")


def _same_wording(item: Item, question: Question) -> list[bool]:
    """Tell, for each turn that the row quotes, whether it is worded as in the bench."""
    quoted = {entry.turn: entry.prompt for entry in item.entries if entry.prompt} | item.asked
    return [
        contains(text, question.turns[turn - 1])
        for turn, text in quoted.items()
        if turn <= len(question.turns) and question.turns[turn - 1]
    ]


def contains(whole: str, part: str) -> bool:
    """Tell whether a text contains another, ignoring white space, which tools trim and wrap."""
    return part in whole or "".join(part.split()) in "".join(whole.split())
