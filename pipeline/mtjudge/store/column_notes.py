"""What the views' columns mean, read from the comment that opens each view's file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mtjudge.store.queries import scripts

_NOTE = re.compile(r"(\w+(?:, \w+)*)  +(.*)")
_LIKE = re.compile(r"The columns are those of (\w+)")


class Header(NamedTuple):
    prose: str
    notes: dict[str, str]
    """Each meaning, under the names of its columns, as in `ci_low, ci_high`."""


def read_header(script: str) -> Header:
    """A note is the names of some columns, two spaces, and their meaning. Indented lines go on."""
    opening = re.split(r"(?m)^(?!--)", script, maxsplit=1)[0]
    prose, notes = [], {}
    for line in re.findall(r"(?m)^-- (.*)", re.sub(r"\n--  +", " ", opening)):
        if note := _NOTE.fullmatch(line):
            notes[note[1]] = note[2]
        else:
            prose.append(line)
    return Header(" ".join(prose), notes)


def shared_header() -> Header:
    return read_header(scripts("columns")["shared"])


def comment_statements(columns_by_view: Mapping[str, Sequence[str]]) -> Iterator[str]:
    shared = _by_column(shared_header())
    for view, columns in columns_by_view.items():
        meanings = shared | _meanings(view)
        for column in (column for column in columns if column in meanings):
            text = meanings[column].replace("'", "''")
            yield f"""comment on column "{view}"."{column}" is '{text}'"""


def _meanings(view: str) -> dict[str, str]:
    header = read_header(scripts("views")[view])
    like = _LIKE.search(header.prose)
    return (_meanings(like[1]) if like else {}) | _by_column(header)


def _by_column(header: Header) -> dict[str, str]:
    """A note on several columns keeps their names, since it may tell them apart by their order."""
    return {
        column: meaning if column == names else f"{names}: {meaning}"
        for names, meaning in header.notes.items()
        for column in names.split(", ")
    }
