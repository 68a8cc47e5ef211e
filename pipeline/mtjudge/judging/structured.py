"""`output: json`: the judge replies with one JSON object, which holds its reason and its value.

Any change to a schema or to the wording here makes users pay again for their judges' calls.
"""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from pydantic import JsonValue

from mtjudge.config.definitions import JudgeDefinition
from mtjudge.config.value_types import Params
from mtjudge.display import well_formed
from mtjudge.judging.criteria import CriteriaMethod, criteria_in, marked, misnumbered
from mtjudge.judging.markers import FIVE_LEVELS, Context, Verdict
from mtjudge.judging.method import Method
from mtjudge.judging.reading import Reading, unparsed
from mtjudge.judging.reasoning import split_reasoning
from mtjudge.judging.templates import has_five_levels

Fields = dict[str, Any]

_TEXT: Params = {"type": "string"}
_THREE_LEVELS = {"A": Verdict("first"), "B": Verdict("second"), "C": Verdict("tie")}
_FIVE_LEVELS = {name: FIVE_LEVELS[name.lower()] for name in ("A>>B", "A>B", "A=B", "B>A", "B>>A")}
_WIDEST_LISTED_SCALE = 100
# A server that ignores the schema may let the judge put a remark first, and a fence around it.
_OPENS = re.compile(r"^[ \t]*+(?=\{)", re.MULTILINE)
_REASON = re.compile(r'"reason"\s*:\s*("(?>(?:[^"\\]|\\.)*)")')


class _UnreadableError(ValueError):
    """Its message completes "the judge's JSON"."""


class JsonMethod(Method):
    """The schemas use only what every protocol's strict mode accepts, which leaves out bounds."""

    @property
    @abstractmethod
    def schema(self) -> Params: ...

    @property
    @abstractmethod
    def form(self) -> str:
        """Say in words what the schema says, for a server that ignores it."""

    @abstractmethod
    def reading(self, fields: Fields, context: Context) -> Reading:
        """Read an object that fits the schema's types."""

    def own_params(self) -> Params:
        named: Params = {"name": "judgment", "strict": True, "schema": self.schema}
        return {"response_format": {"type": "json_schema", "json_schema": named}}

    def closing(self) -> str:
        return (
            "\n\nIn place of the form of reply that was asked for above, reply with one JSON "
            f"object and nothing else. {self.form}"
        )

    def value(self, text: str, context: Context) -> Reading | None:
        if not text.lstrip().startswith("{"):
            text = split_reasoning(text, not context.cut_off).text
        remark, *rest = _OPENS.split(text, maxsplit=1)
        # After a remark, the object of a reply that was cut off may be a draft.
        if not rest or (context.cut_off and remark.strip() not in ("", "```json", "```")):
            return None if context.cut_off else unparsed("the judge's reply is not a JSON object")
        written = rest[0].rstrip().removesuffix("```")
        try:
            fields = json.loads(written, object_pairs_hook=_each_once, strict=False)
            _check(fields, self.schema, "reply")
        except _UnreadableError as error:
            return unparsed(f"the judge's JSON {error}")
        except (ValueError, RecursionError):
            return None if context.cut_off else unparsed("the judge's JSON is broken")
        planted = {reason for answer in context.answers for reason in _reasons(answer)}
        if (reasons := {*_reasons(written)}) and reasons <= planted:
            return unparsed("the judge's JSON is copied from the answer")
        return self.reading(fields, context)


class JsonGrade(JsonMethod):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return judge.output == "json" and models == 1

    @cached_property
    def schema(self) -> Params:
        low, high = self.scale
        score: Params = {"type": "number"}
        if low % 1 == high % 1 == 0 and 1 < high - low <= _WIDEST_LISTED_SCALE:
            score = {"type": "integer", "enum": [*range(int(low), int(high) + 1)]}
        return _object(reason=_TEXT, score=score)

    @property
    def form(self) -> str:
        return _reason_and("score", "a number from {:g} to {:g}".format(*self.scale))

    def reading(self, fields: Fields, context: Context) -> Reading:
        low, high = self.scale
        if not low <= fields["score"] <= high:
            return unparsed(f"the judge's score is not from {low:g} to {high:g}")
        return Reading("ok", message=_reason(fields), score=float(fields["score"]))


class JsonPassFail(JsonMethod):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return judge.output == "json" and models == 1 and bool(judge.pass_fail)

    @cached_property
    def schema(self) -> Params:
        return _object(reason=_TEXT, verdict=_one_of(["PASS", "FAIL"]))

    @property
    def form(self) -> str:
        return _reason_and("verdict", '"PASS" or "FAIL"')

    def reading(self, fields: Fields, context: Context) -> Reading:
        return Reading("ok", message=_reason(fields), score=float(fields["verdict"] == "PASS"))


class JsonVerdict(JsonMethod):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return judge.output == "json" and models == 2

    @cached_property
    def _levels(self) -> dict[str, Verdict]:
        return _FIVE_LEVELS if has_five_levels(self.bench, self.judge) else _THREE_LEVELS

    @cached_property
    def schema(self) -> Params:
        return _object(reason=_TEXT, verdict=_one_of([*self._levels]))

    @property
    def form(self) -> str:
        if self._levels is _THREE_LEVELS:
            return _reason_and("verdict", '"A" if A is better, "B" if B is, or "C" for a tie')
        return _reason_and("verdict", f"one of {', '.join(map(json.dumps, self._levels))}")

    def reading(self, fields: Fields, context: Context) -> Reading:
        choice, weight = self._levels[fields["verdict"]]
        return Reading("ok", message=_reason(fields), choice=choice, weight=weight)


class JsonCriteria(JsonMethod, CriteriaMethod):
    @staticmethod
    def serves(judge: JudgeDefinition, models: int) -> bool:
        return judge.output == "json" and bool(judge.criteria)

    @cached_property
    def schema(self) -> Params:
        entry = _object(criterion={"type": "integer"}, reason=_TEXT, verdict=_one_of(["YES", "NO"]))
        return _object(criteria={"type": "array", "items": entry})

    @property
    def form(self) -> str:
        return (
            'Its one key, "criteria", holds a list with an object for each criterion. That has '
            'the keys "criterion" (its number), "reason" (one sentence) and "verdict" ("YES" if '
            'it is met, or else "NO").'
        )

    def reading(self, fields: Fields, context: Context) -> Reading:
        criteria = criteria_in(context.prompt)
        entries = sorted(fields["criteria"], key=lambda entry: entry["criterion"])
        if wrong := misnumbered([entry["criterion"] for entry in entries], criteria):
            return wrong
        marks = [(entry["verdict"] == "YES", _reason(entry)) for entry in entries]
        lines = (
            f"{number}. {'Met' if met else 'Not met'}. {reason or ''}".rstrip()
            for number, (met, reason) in enumerate(marks, 1)
        )
        return marked(criteria, marks)._replace(message="\n".join(lines))


def _object(**properties: JsonValue) -> Params:
    """The names are in the order of the alphabet too, for a server that sorts them."""
    closed: Params = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _one_of(words: Sequence[str]) -> Params:
    return {"type": "string", "enum": [*words]}


def _reason_and(name: str, meaning: str) -> str:
    return f'Its first key, "reason", holds your explanation. Its second, "{name}", is {meaning}.'


def _reason(fields: Fields) -> str | None:
    return well_formed(fields["reason"].strip()) or None


def _each_once(pairs: list[tuple[str, object]]) -> Fields:
    """A quotation that was not escaped can add a second value."""
    if len(fields := dict(pairs)) < len(pairs):
        raise _UnreadableError("has a key twice")
    return fields


def _check(value: object, schema: Any, name: str) -> None:
    """A number is left to its method, which takes 7.5 as the text's reader does."""
    match schema["type"], value:
        case "object", dict(fields) if fields.keys() == schema["properties"].keys():
            for key, inner in schema["properties"].items():
                _check(fields[key], inner, key)
        case "object", _:
            raise _UnreadableError(f"does not have just the keys {', '.join(schema['required'])}")
        case "array", list(items):
            for item in items:
                _check(item, schema["items"], name)
        case "string", str() if value in schema.get("enum", [value]):
            pass
        case "integer" | "number", int() | float() if not isinstance(value, bool):
            pass
        case _:
            raise _UnreadableError(f"has no valid '{name}'")


def _reasons(text: str) -> Iterator[str]:
    """Yield the letters and digits of each reason that the text holds as JSON."""
    for found in _REASON.finditer(text):
        try:
            yield re.sub(r"\W", "", json.loads(found[1], strict=False))
        except ValueError:
            continue
