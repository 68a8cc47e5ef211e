"""The `Bench` value, the choice of a sweep's questions, and the table of public benches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from mtjudge.benches.fetch import PinnedFile
from mtjudge.benches.files.cells import find_id
from mtjudge.config.definitions import FROM_LOGS, BenchDefaults, BenchDefinition, Question, digest
from mtjudge.config.schema import LOG_BENCHES, Selection
from mtjudge.config.value_types import Unit
from mtjudge.errors import refuse, suggest


@dataclass(frozen=True)
class Bench:
    name: str
    source: str
    questions: Sequence[Question]
    defaults: BenchDefaults
    notices: Sequence[str] = ()
    published: Mapping[str, Callable[[], Mapping[str, str]]] = field(default_factory=dict)
    """For each baseline that comes with the bench, a function that fetches its answers by id."""
    folder: Path | None = None
    """The attachments are here. A bench that is read from the database has none."""

    def file_of(self, question: Question) -> str | None:
        column = self.defaults.file_column
        return str(question.meta[column]) if column and column in question.meta else None

    @property
    def unit(self) -> Unit:
        return "conversation" if self.source == LOG_BENCHES["conversation"] else "turn"

    def keyed_questions(self) -> dict[int, Question]:
        return {question.key(self.name, self.source): question for question in self.questions}

    def definition(self, keyed: Mapping[int, Question]) -> BenchDefinition:
        # A bench of logs only grows, so its conversations are no part of its definition.
        keyed = {} if self.source in FROM_LOGS else keyed
        # Sorted, so that moving rows about starts no version.
        questions = digest(sorted((key, sorted(q.tags)) for key, q in keyed.items()))
        return BenchDefinition(source=self.source, questions=questions, defaults=self.defaults)


@dataclass(frozen=True)
class PublicBench:
    load: Callable[[], Bench]
    question_file: PinnedFile
    """A user's copy of this file is this bench, whatever its folder is called."""
    headline: str | None = None
    """This names its main figure, if that is not the one that its defaults imply."""


def select(questions: dict[int, Question], wanted: Selection, where: str) -> dict[int, Question]:
    """Return the chosen questions, one category after another, so that any first few are a mix."""
    ids = {question.id for question in questions.values()}
    found = {typed: find_id(typed, ids.__contains__) for typed in wanted.ids or ()}
    categories = dict.fromkeys(question.category for question in questions.values())
    tags = dict.fromkeys(tag for question in questions.values() for tag in question.tags)
    first = next((question.id for question in questions.values()), None)
    problems = [
        f"{where}: the bench has no question '{typed}'. Its ids start at '{first}'."
        for typed in found
        if not found[typed]
    ]
    named = ("category", wanted.categories, categories), ("tag", wanted.tags, tags)
    for what, names, known in named:
        for name in (name for name in names or () if name.lower() not in _lower(known)):
            problems.append(f"{where}: the bench has no {what} '{name}'. {suggest(name, known)}")
    refuse(problems)
    wanted_ids, wanted_tags = set(found.values()) or ids, _lower(wanted.tags or ())
    wanted_categories = _lower(wanted.categories or categories)
    by_category: dict[str, list[int]] = {}
    for key, question in _shuffled(questions, wanted.seed) if wanted.draw else questions.items():
        if (
            question.id in wanted_ids
            and question.category.lower() in wanted_categories
            and (not wanted_tags or wanted_tags & _lower(question.tags))
        ):
            by_category.setdefault(question.category, []).append(key)
    if not by_category:
        refuse([f"{where}: no question fits all of these choices at once."])
    groups = list(by_category)
    if wanted.draw:  # Chance also decides which categories get one more.
        groups.sort(key=lambda name: digest([wanted.seed, "category", name]))
    ranked = [(rank, key) for name in groups for rank, key in enumerate(by_category[name])]
    ranked.sort(key=lambda pair: pair[0])
    return {key: questions[key] for _, key in ranked[: wanted.draw][: wanted.limit]}


def _shuffled(questions: Mapping[int, Question], seed: int) -> list[tuple[int, Question]]:
    """Go by ids alone, so that edits and moved rows keep a draw. A change would pay again."""
    return sorted(questions.items(), key=lambda each: digest([seed, each[1].id]))


def _lower(names: Iterable[str]) -> set[str]:
    return {name.lower() for name in names}


@cache
def public_benches() -> dict[str, PublicBench]:
    """Return the benches that any module of this package lists in its `BENCHES`."""
    found = iter_modules([str(Path(__file__).parent)], prefix=f"{__package__}.")
    modules = [import_module(module.name) for module in found]
    return {name: b for module in modules for name, b in getattr(module, "BENCHES", {}).items()}


def find_public(written: str) -> PublicBench | None:
    return public_benches().get(written.lower().replace("_", "-"))


def headline_of(bench: BenchDefinition) -> str:
    """Name a bench's main figure. It is not stored, so stating one starts no new version."""
    if (public := public_benches().get(bench.source)) and public.headline:
        return public.headline
    return "weighted_win_rate" if bench.defaults.weighted else bench.defaults.scoring
