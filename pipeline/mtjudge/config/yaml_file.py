"""YAML as plain data, with the line of every key.

Scalars stay as they were typed, and the schema converts them. So `revision: 1.10` and `ids: [007]`
mean what they say, which they would not under YAML's own guesses.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import yaml

from mtjudge.config.files import MEGABYTE, read_text
from mtjudge.display import well_formed
from mtjudge.errors import InputError

MAX_BYTES = 4 * MEGABYTE
MAX_DEPTH = 32
MAX_VALUES = 200_000
TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels. Flatten it."

KeyPath = tuple[str | int, ...]

CALLER_KEYS = ("models", "judges")
# No schema says what these hold, so their scalars take the type that they look like.
FREE_FORM_KEYS = {"params", "meta"}
BODY = "http", "body"
_JSON_CHECKS = "json", "tool-call"
_TAG = "tag:yaml.org,2002:"
_DECIMAL = re.compile(r"[-+]?(0|[1-9][\d_]*)?(\.\d*)?([eE][-+]?\d+)?")
# Our words for a mistake, by a pattern in the parser's. The first that matches is used.
_MISTAKES = {
    "cannot start any token|tab character": (
        "a line has a tab, or text starts with a sign such as @, % or `. "
        "Indent with spaces, and put quotes around such text."
    ),
    "escape": "a backslash in double quotes is an escape. Write it twice, or use single quotes.",
    "quoted scalar": "the quote that opens on line {began} is never closed. Close it.",
    "flow (sequence|mapping|node)": (
        "the [ or {{ on line {began} is not closed, or lacks a comma. "
        "If it is part of a text, put quotes around that."
    ),
    "alias|anchor": (
        "* and & start a name for a repeated value, which is not defined, or is defined twice. "
        "If that is part of a text, put quotes around it."
    ),
    "single document": "a line of '---' starts a second document. Keep one.",
    "simple key": "line {began} is not 'key: value'. Add the colon, and a space after it.",
    "": (
        "this line does not fit those above it. Check its indentation, "
        "and put quotes around text that holds ': ', '#', '{{' or '['."
    ),
}


class Scalar(NamedTuple):
    """A value of a matrix, which may end up in a name, or in `params` as a number."""

    text: str
    typed: object


def read_yaml(path: Path, is_free_form: bool = False) -> tuple[object, dict[KeyPath, int]]:
    text = read_text(path, MAX_BYTES)
    with yaml_errors(path, text):
        root = yaml.compose(text, yaml.SafeLoader)
    walk = _Walk(path, is_free_form)
    return (walk.value(root, (), depth=0) if root else None), walk.lines


@contextmanager
def yaml_errors(path: Path, text: str) -> Iterator[None]:
    """Turn what the parser raises about `text` into a message with a remedy."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # libyaml's look-ahead can get there first.
            raise InputError(f"{path}:{line}: {TOO_DEEP}") from None
        said = f"{error.context} {error.problem}"
        cause = next(cause for pattern, cause in _MISTAKES.items() if re.search(pattern, said))
        cause = cause.format(began=error.context_mark.line + 1 if error.context_mark else 1)
        raise InputError(f"{path}:{line}: this is not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        # Its position counts bytes or characters, depending on the parser.
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{path}:{line}: holds a control character. Remove it.") from None
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}") from None


class _Walk:
    def __init__(self, path: Path, is_free_form: bool) -> None:
        self.path, self._is_all_free_form = path, is_free_form
        self.lines: dict[KeyPath, int] = {}
        self.values = 0
        self._holding_json: set[KeyPath] = set()

    def value(self, node: yaml.Node, at: KeyPath, depth: int) -> object:
        # Values are counted as they expand, since a few lines of aliases can stand for billions.
        self.values += 1
        if self.values > MAX_VALUES:
            raise self._error(node, f"expands to more than {MAX_VALUES:,} values. Use fewer.")
        if depth > MAX_DEPTH:
            raise self._error(node, TOO_DEEP)
        self.lines.setdefault(at, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, at, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*at, n), depth + 1) for n, item in enumerate(node.value)]
        is_bare = isinstance(node, yaml.ScalarNode) and not node.style
        if node.tag == f"{_TAG}null":
            return None
        if is_bare and _is_in_matrix(at):
            return Scalar(node.value, _guess_type(node.value))
        if is_bare and self._is_free_form(at):
            return _guess_type(node.value)
        # JSON, which is also YAML, escapes a character beyond U+FFFF as two halves.
        return well_formed(node.value)

    def _mapping(self, node: yaml.MappingNode, at: KeyPath, depth: int) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        if any(key.value == "check" and value.value in _JSON_CHECKS for key, value in node.value):
            self._holding_json.add((*at, "value"))
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text. Put quotes around it.")
            if key.tag == f"{_TAG}merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(merged := self.value(source, at, depth), dict):
                        raise self._error(key, "'<<' takes a mapping, such as '<<: *shared'.")
                    inherited = merged | inherited
            elif key.value in own:
                first = self.lines[*at, key.value]
                raise self._error(key, f"'{key.value}' is already set on line {first}. Keep one.")
            else:
                self.lines[*at, key.value] = key.start_mark.line + 1
                own[key.value] = self.value(value, (*at, key.value), depth)
        return inherited | own

    def _is_free_form(self, at: KeyPath) -> bool:
        is_json = BODY in pairwise(at) or not self._holding_json.isdisjoint((at[:2], at[:3]))
        is_json |= self._is_all_free_form or (at[:1] == ("models",) and "tools" in at[1:3])
        return is_json or not FREE_FORM_KEYS.isdisjoint(at)

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.path}:{node.start_mark.line + 1}: {message}")


def _is_in_matrix(at: KeyPath) -> bool:
    keys = [key for key in at if isinstance(key, str)]
    return len(keys) > 2 and keys[0] in CALLER_KEYS and keys[1] == "matrix"


def _guess_type(text: str) -> object:
    """Read a scalar as YAML 1.2 does: `1e-3` is a number, but `no` and `2026-01-31` are text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _DECIMAL.fullmatch(text):
        for number in (int, float):
            with suppress(ValueError, OverflowError):
                return number(text) if math.isfinite(number(text)) else text
    return text
