"""Reads rows from YAML: a list, a list under one key, or a document for each row.

Values are built from the parser's events, because libyaml's own composer recurses in C, where deep
nesting ends the process, and PyYAML's takes minutes over a large file.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mtjudge.config.yaml_file import MAX_DEPTH, TOO_DEEP, yaml_errors
from mtjudge.display import well_formed
from mtjudge.errors import InputError
from mtjudge.tables.limits import MAX_VALUES, ExpansionLimit
from mtjudge.tables.rows import Number, RepeatedName, Row, Rows, Source, key_for, listed_row
from mtjudge.tables.text import damage

# Every other scalar stays as it was typed: `no`, `007` and `1.10` are text.
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL", ".nan", ".NaN", ".NAN"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def yaml_rows(source: Source, lines: Iterator[str]) -> Rows:
    text = "".join(lines).replace("\n\ufeff", "\n").removesuffix("\x1a")
    if problem := damage(text):
        line = next(n for n, line in enumerate(text.split("\n"), 1) if damage(line))
        raise problem.at(source.path, line)
    # JSON escapes a character beyond U+FFFF as two halves, which only the slow parser takes.
    fast = yaml.__with_libyaml__ and not _SURROGATE_ESCAPE.search(text)
    with yaml_errors(source.path, text):
        parser = yaml.CSafeLoader(text) if fast else yaml.SafeLoader(text)
        builder = _Builder(source.path, iter(parser.get_event, None))
        documents = [(line, value) for line, value in builder.documents() if value is not None]
    for line, value in documents:
        if isinstance(value, list):
            yield from zip(builder.item_lines[id(value)], map(listed_row, value), strict=True)
        elif not isinstance(value, dict):
            raise InputError(f"{source.path}:{line}: is not a list. Start each row with '- '.")
        elif len(documents) == 1 and (name := source.wrapped_list(value)):
            yield from source.unwrap(value, name, builder.item_lines[id(value[name])])
        else:
            yield line, value


class _Builder:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self.item_lines: dict[int, list[int]] = {}
        """The line of each item, by the `id` of its list."""
        self._path, self._events = path, events
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        """Each anchor's value, with its number of values, its size and its levels of nesting."""
        self._expansion = ExpansionLimit(path)
        self._values = self._deepest = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield _line(event), self._value(event, 0)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if not (anchored := self._anchors.get(event.anchor or "")):
                raise self._error(event, "'*' starts an alias with no anchor. Put text in quotes.")
            # Counted as if expanded, because a few lines of aliases can stand for billions.
            value, values, size, levels = anchored
            self._count(event, values, size, depth + levels)
            return value
        if not event.anchor:
            return self._build(event, depth)
        values, size, deepest = self._values, self._expansion.size, self._deepest
        self._deepest = depth
        value = self._build(event, depth)
        grown = self._values - values, self._expansion.size - size, self._deepest - depth
        self._anchors[event.anchor] = value, *grown
        self._deepest = max(deepest, self._deepest)
        return value

    def _build(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), depth)
            if not event.style and event.tag != "tag:yaml.org,2002:str":
                if event.value in _WORDS:
                    return _WORDS[event.value]
                if _NUMBER.fullmatch(event.value):
                    return Number(event.value)
            return well_formed(event.value)
        self._count(event, 1, 0, depth)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        items, lines = [], []
        while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(item, depth + 1))
            lines.append(_line(item))
        self.item_lines[id(items)] = lines
        return items

    def _mapping(self, depth: int) -> Row:
        inherited: Row = {}
        own: Row = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be plain text. Put quotes around it.")
            value = self._value(next(self._events), depth)
            if key.value == "<<":
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise self._error(key, "'<<' takes a mapping, such as '<<: *shared'.")
                    inherited = merged | inherited
            elif (name := key_for(well_formed(key.value))) in own:
                raise RepeatedName(name).problem.at(self._path, _line(key))
            else:
                own[name] = value
        return inherited | own if inherited else own

    def _count(self, event: Any, values: int, size: int, depth: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise self._error(event, f"expands to more than {MAX_VALUES:,} values. Use fewer.")
        if depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        self._deepest = max(self._deepest, depth)
        self._expansion.add(size)

    def _error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self._path}:{_line(event)}: {message}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
