"""The `{placeholders}` in a rubric or in criteria, which a row's columns fill."""

import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from mtjudge.benches.files.cells import written_list
from mtjudge.config.columns import as_text, cell_of
from mtjudge.config.definitions import Question

_WORD = r"[^\W\d][\w.-]*"
_NAME = rf"{_WORD}(?: [\w.-]+)*"
# Markdown's code, and LaTeX's arguments.
_CODE = r"```.*?```|`[^`\n]+`|(?:\\[a-zA-Z]+|[\^_])(?:\{[^{}]*\})+"
# Several words with room inside single braces are code, as in "{ return x }".
_CODE_OR_PLACEHOLDER = re.compile(
    rf"{_CODE}|(\{{\{{ *{_NAME} *\}}\}}|\{{{_NAME}\}}|\{{ *{_WORD} *\}})", re.DOTALL
)
_BULLET = re.compile(r"^\s*(?:[-*\u2022]|\d{1,2}[.)])(?:\s+|$)")


def placeholders(text: str) -> list[str]:
    """List each name in braces, as it is written."""
    return list(dict.fromkeys(filter(None, _CODE_OR_PLACEHOLDER.findall(text))))


def columns_in(*texts: str) -> list[str]:
    return list(dict.fromkeys(_column(each) for text in texts for each in placeholders(text)))


def is_blank(cell: JsonValue, literally: bool = False) -> bool:
    """The text `[]` is a sheet's empty list, unless it is taken literally, as a check takes it."""
    items = [cell] if literally and isinstance(cell, str) else _list_in(cell, by_line=False)
    return not any(as_text(item).strip() for item in items)


def filled(text: str, question: Question) -> str:
    return _with_cells(text, {name: cell_of(question, name) for name in columns_in(text)})


def criteria_for(written: Iterable[str], question: Question) -> list[str]:
    """Return a row's criteria, each on one line and none twice."""
    texts = (text for criterion in written for text in _expanded(criterion, question))
    return list(dict.fromkeys(" ".join(text.split()) for text in texts))


def _expanded(criterion: str, question: Question) -> Iterator[str]:
    """A blank cell gives no criterion, and a list in the only column gives one for each entry."""
    names = columns_in(criterion)
    if len(names) == 1:
        # Among other words, a cell of several lines may as well be one passage.
        stands_alone = criterion.strip() in placeholders(criterion)
        entries = _list_in(cell_of(question, names[0]), by_line=stands_alone)
        yield from (_with_cells(criterion, {names[0]: e}) for e in entries if not is_blank(e))
    elif not any(is_blank(cell_of(question, name)) for name in names):
        yield filled(criterion, question)


def _list_in(cell: JsonValue, by_line: bool) -> list[JsonValue]:
    if isinstance(cell, list):
        return cell
    if (written := written_list(cell)) is not None:
        return written
    if by_line and isinstance(cell, str):
        return [_BULLET.sub("", line) for line in cell.splitlines()]
    return [cell]


def _with_cells(text: str, cells: dict[str, JsonValue]) -> str:
    """Fill them all in one pass, so that braces in a cell stay text."""
    return _CODE_OR_PLACEHOLDER.sub(
        lambda found: as_text(cells[_column(found[1])]).strip() if found[1] else found[0], text
    )


def _column(placeholder: str) -> str:
    return placeholder.strip("{ }")
