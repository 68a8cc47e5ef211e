"""`where`: the rows that a judge is limited to."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from mtjudge.config.columns import as_text, cell_of, names_in
from mtjudge.config.definitions import Question
from mtjudge.errors import some, suggest

Where = Mapping[str, Sequence[str]]
"""For each column, the values of which a row must have one."""


def fits(question: Question, where: Where) -> bool:
    return all(_values(question, name) & _folded(wanted) for name, wanted in where.items())


def problems(where: Where, questions: Collection[Question]) -> Iterator[str]:
    """A mistyped column or value would otherwise leave rows unjudged, and nobody would know."""
    is_known = True
    for name, wanted in where.items():
        found = set().union(*(_values(question, name) for question in questions))
        if not found:
            is_known = False
            yield f"no row has a column '{name}'. {suggest(name, names_in(questions))}"
        for value in (value for value in wanted if found and not _folded([value]) & found):
            is_known = False
            yield f"no row has '{value}' in '{name}'. {suggest(value, sorted(found))}"
    if is_known and not any(fits(question, where) for question in questions):
        yield f"no row fits {some(list(where))} at once. Ask for less."


def _values(question: Question, name: str) -> set[str]:
    """A cell that holds a list has each of its values."""
    cell = cell_of(question, name)
    return _folded([as_text(each) for each in (cell if isinstance(cell, list) else [cell])]) - {""}


def _folded(texts: Sequence[str]) -> set[str]:
    return {text.strip().casefold() for text in texts}
