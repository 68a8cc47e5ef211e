"""The tool calls that a reference expects, and how an answer's differ from them."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import JsonValue

from mtjudge.benches.files.tool_cells import read_json
from mtjudge.config.columns import as_text
from mtjudge.judging.traces import calls_in
from mtjudge.providers.turns import fields_of
from mtjudge.providers.values import Answer

_NO_CALL = ("none", "no call", "no calls", "no tool", "no tool call", "no tool calls")
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_IGNORED = ("type", "id", "call_id", "index")
_FORM = """{"name": "add", "arguments": {"a": 1}}, a list of such, or 'none'"""
_NO_REPLY = "This reference is about the use of tools, and not about what the reply should say."
_LONGEST_QUOTE, _MOST_DIFFERENCES = 80, 5


class Called(NamedTuple):
    name: str
    arguments: object
    """Broken JSON stays text. In a reference, None stands for any arguments."""

    def __str__(self) -> str:
        return f"{self.name}({'...' if self.arguments is None else _brief(self.arguments)})"


def expected_calls(value: JsonValue) -> list[Called]:
    """Read a reference, or raise ValueError with what is wrong with it."""
    if isinstance(value, str) and value.strip().lower().rstrip(".") in _NO_CALL:
        return []
    written = _read(as_text(value))
    if isinstance(written, dict) and "tool_calls" in written:
        written = written["tool_calls"] or []
    return [*map(_expected, written if isinstance(written, list) else [written])]


def for_a_judge(reference: str | None, tools: Collection[str]) -> str | None:
    """Word a reference that expects calls of these tools, or a judge would take it for the reply.

    Any change to this text makes users pay again for the judgments of such answers.
    """
    try:
        calls = expected_calls(reference)
    except ValueError:
        return reference
    if any(call.name not in tools for call in calls):
        return reference
    if not calls:
        return f"{_NO_REPLY} No tool call is expected."
    return f"{_NO_REPLY} These tool calls are expected, in any order:\n{reference}"


def calls_made(answer: str) -> list[Called]:
    """Some functions give back the whole conversation, of which only the last turn counts."""
    messages = json.loads(answer.details).get("messages") if isinstance(answer, Answer) else None
    steps = (each for each in reversed(messages or ()) if isinstance(each, dict))
    own = [*takewhile(lambda message: message.get("role") != "user", steps)]
    return [_made(call) for message in reversed(own) for call in calls_in(message)]


def differences(made: Sequence[Called], expected: Sequence[Called]) -> str:
    """Say how the calls differ, in whatever order they were made. No text means that they agree."""
    spare, unmet = list(made), []
    for wanted in sorted(expected, key=lambda call: call.arguments is None):
        if fitting := [n for n, call in enumerate(spare) if _fits(call, wanted)]:
            del spare[fitting[0]]
        else:
            unmet.append(wanted)
    found: list[str] = []
    for wanted in unmet:
        if named := [n for n, call in enumerate(spare) if call.name == wanted.name]:
            given = spare.pop(named[0]).arguments
            found += (f"{wanted.name}: {each}" for each in _differing(given, wanted.arguments))
        else:
            found.append(f"{wanted} is not called")
    found += (f"{call} is called, and is not expected" for call in spare)
    more = len(found) - _MOST_DIFFERENCES
    return "; ".join(found[:_MOST_DIFFERENCES]) + f"; and {more} more" * (more > 0)


def _fits(call: Called, wanted: Called) -> bool:
    is_named = call.name == wanted.name
    return is_named and (wanted.arguments is None or _is_same(call.arguments, wanted.arguments))


def _is_same(one: object, other: object) -> bool:
    """Python takes True for 1, and JSON does not."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return type(one) is type(other) and one == other


def _differing(given: Any, wanted: Any, path: str = "") -> Iterator[str]:
    if not isinstance(given, dict):
        yield f"the arguments are not a JSON object: {_brief(given)}"
        return
    for key in wanted | given:
        if key not in given:
            yield f"'{path}{key}' is missing"
        elif key not in wanted:
            yield f"'{path}{key}' is not expected"
        elif isinstance(given[key], dict) and isinstance(wanted[key], dict):
            yield from _differing(given[key], wanted[key], f"{path}{key}.")
        elif not _is_same(given[key], wanted[key]):
            yield f"'{path}{key}' is {_brief(given[key])}, and not {_brief(wanted[key])}"


def _expected(written: object) -> Called:
    fields = fields_of(written)
    given = [key for key in _ARGUMENTS if key in fields]
    if not (isinstance(name := fields.get("name"), str) and name.strip()):
        raise ValueError(f"has {_brief(written)} in place of a tool call (write {_FORM})")
    for key in sorted(fields.keys() - {"name", *given[:1], *_IGNORED}):
        raise ValueError(f"has a tool call with the unknown key {_brief(key)} (write {_FORM})")
    if not given:
        return Called(name.strip(), None)
    arguments = fields[given[0]]
    if not isinstance(arguments := {} if arguments is None else _read(arguments), dict):
        raise ValueError(f"has {_brief(arguments)} in place of a mapping of arguments")
    return Called(name.strip(), arguments)


def _made(call: object) -> Called:
    fields = fields_of(call)
    text = next((as_text(fields[key]) for key in _ARGUMENTS if key in fields), "").strip()
    name = as_text(fields.get("name")) or "a tool with no name"
    try:
        return Called(name, {} if text in ("", "null") else _parsed(text))
    except ValueError:
        return Called(name, text)


def _read(cell: object) -> object:
    """Read text that spells a value. Anything else stays."""
    if isinstance(cell, str):
        with suppress(ValueError):
            return read_json(cell, parse_int=Decimal, parse_float=Decimal)
    return cell


def _parsed(text: str) -> object:
    try:
        return json.loads(text, parse_int=Decimal, parse_float=Decimal)
    except (RecursionError, ArithmeticError):
        raise ValueError from None


def _brief(value: object) -> str:
    def number(each: Decimal) -> object:
        return int(each) if each.as_tuple().exponent == 0 and each.adjusted() < 99 else float(each)

    text = json.dumps(value, ensure_ascii=False, default=number)
    return text[:_LONGEST_QUOTE] + "..." * (len(text) > _LONGEST_QUOTE)
