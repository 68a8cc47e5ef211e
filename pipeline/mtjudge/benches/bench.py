"""What every bench gives, and how a sweep picks from its questions."""

from collections.abc import Sequence
from dataclasses import dataclass

from mtjudge.config.definitions import BenchDefaults, BenchDefinition, Question, digest
from mtjudge.config.schema import Selection
from mtjudge.errors import refuse, suggest


@dataclass(frozen=True)
class Bench:
    name: str
    source: str
    questions: Sequence[Question]
    defaults: BenchDefaults
    notices: Sequence[str] = ()

    def keyed_questions(self) -> dict[int, Question]:
        return {question.key(self.name, self.source): question for question in self.questions}

    def definition(self, keys: Sequence[int]) -> BenchDefinition:
        # Sorted, so that moving rows about starts no version.
        questions = digest(sorted(keys))
        return BenchDefinition(source=self.source, questions=questions, defaults=self.defaults)


def select(questions: dict[int, Question], wanted: Selection, where: str) -> dict[int, Question]:
    """The chosen questions, a category at a time in turn, so that any first few are a fair mix."""
    ids = {question.id for question in questions.values()}
    categories = {question.category.lower(): None for question in questions.values()}
    refuse(
        [
            f"{where}: the bench has no question '{id_}'. Its ids start at "
            f"'{next(iter(questions.values())).id}'."
            for id_ in wanted.ids or ()
            if id_ not in ids
        ]
        + [
            f"{where}: the bench has no category '{name}'. {suggest(name, categories)}"
            for name in wanted.categories or ()
            if name.lower() not in categories
        ]
    )
    wanted_ids = set(wanted.ids or ids)
    wanted_categories = {name.lower() for name in wanted.categories or categories}
    by_category: dict[str, list[int]] = {}
    for key, question in questions.items():
        if question.id in wanted_ids and question.category.lower() in wanted_categories:
            by_category.setdefault(question.category, []).append(key)
    if not by_category:
        refuse([f"{where}: no question has one of these ids and one of these categories."])
    ranked = [(rank, key) for keys in by_category.values() for rank, key in enumerate(keys)]
    ranked.sort(key=lambda pair: pair[0])
    return {key: questions[key] for _, key in ranked[: wanted.limit]}
