"""The kinds of value that a sweep's keys hold, and how each is read as people write it."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    TypeAdapter,
    WithJsonSchema,
    WrapValidator,
)

Mode = Literal["single", "pairwise-baseline", "pairwise-all", "pairwise-adaptive"]
Parser = Literal["default", "fastchat"]
Unit = Literal["turn", "conversation"]
Params = dict[str, JsonValue]
Scale = tuple[float, float]

PASS_FAIL = "pass-fail"
EVERY_CATEGORY = "*"
OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_OUR_REQUEST_FIELDS = ("model", "messages", "contents", "system", "stream", "n")
_COUNTS_OF_REPLIES = ("candidatecount", "bestof", "numreturnsequences")


def plain_name(parameter: str) -> str:
    """Return a spelling that is the same for `max_tokens` and `maxTokens`."""
    return parameter.lower().replace("_", "")


def numbers_in(params: Params) -> Iterator[tuple[str, float]]:
    """Yield every parameter that holds a number, at any depth. Gemini also takes one quoted."""
    for name, value in params.items():
        if isinstance(value, dict):
            yield from numbers_in(value)
        elif isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
            yield name, float(value)


def model_key(text: str) -> str:
    """Return `provider` or `provider/model` with the provider in lower case, for matching."""
    provider, slash, model = text.strip().partition("/")
    return provider.lower() + slash + model


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple | range | set) else [value]


def _by_category(value: object) -> object:
    if isinstance(value, list | tuple):
        raise ValueError("must be one model's name, or a name for each category.")
    return value if isinstance(value, dict) else {EVERY_CATEGORY: value}


def _one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("must be one line of printable text.")
    return text.strip()


def _provider_and_model(text: str) -> str:
    provider, _, model = text.partition("/")
    if not provider or not model:
        raise ValueError(f"'{text}' must be provider/model, such as 'openai/gpt-6-luna'.")
    return model_key(text)


def by_model_key(section: object) -> object:
    if not isinstance(section, dict):
        return section
    written: dict[str, object] = {}
    for key in section:
        if (first := written.setdefault(model_key(str(key)), key)) != key:
            raise ValueError(f"'{first}' and '{key}' are one name. Keep one.")
    return {key: section[as_written] for key, as_written in written.items()}


def sendable(params: Params) -> Params:
    for name, value in params.items():
        if name in _OUR_REQUEST_FIELDS:
            raise ValueError(f"'{name}' cannot be set in params. Remove it.")
        if name in OUTPUT_CAPS and value is not None and (type(value) is not int or value < 1):
            raise ValueError(f"'{name}' must be a whole number above 0, or null.")
        if name in ("temperature", "top_p") and not isinstance(value, int | float | None):
            raise ValueError(f"'{name}' must be a number such as 0.7, or null.")
    for name, number in numbers_in(params):
        if plain_name(name) in _COUNTS_OF_REPLIES and number > 1:
            raise ValueError(f"'{name}' pays for several replies, and one is read. Remove it.")
    return params


def _two_ends(value: object) -> object:
    """Read `1-5` and `1 to 5` as `[1, 5]`."""
    ends = re.split(r" ?(?:-|\u2013|to|\.\.) ?", value) if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError("must be the lowest and the highest score, such as [1, 5].")
    return ends


def _or_pass_fail(value: object, as_scale: Callable[[object], Scale]) -> object:
    is_pass_fail = isinstance(value, str) and re.fullmatch(r"(?i)pass\W+(or\W+)?fail", value)
    return PASS_FAIL if is_pass_fail else as_scale(value)


def _as_typed(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _rising(scale: Scale) -> Scale:
    if not 0 <= scale[0] < scale[1]:
        raise ValueError("must rise from 0 or more, such as [1, 5].")
    return scale


def one_or_more(entry: Any) -> BeforeValidator:
    """Return a validator that takes a lone entry for a list of one."""
    as_written = entry | Annotated[list[entry], Field(min_length=1)]
    return BeforeValidator(_listed, json_schema_input_type=as_written)


ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Line = Annotated[str, AfterValidator(_one_line)]
Lines = Annotated[tuple[Line, ...], Field(min_length=1), one_or_more(str)]
ModelId = Annotated[Line, AfterValidator(_provider_and_model)]
Modes = Annotated[tuple[Annotated[Mode, ANY_CASE], ...], Field(min_length=1), one_or_more(Mode)]
Positive = Annotated[float, Field(gt=0)]
WrittenScale = Annotated[
    Scale, BeforeValidator(_two_ends, json_schema_input_type=Scale | str), AfterValidator(_rising)
]
JudgeScale = Annotated[
    WrittenScale, WrapValidator(_or_pass_fail), PlainSerializer(lambda value: value)
]
Texts = Annotated[
    tuple[Annotated[str, BeforeValidator(_as_typed)], ...], Field(min_length=1), one_or_more(str)
]
# In Python, this may be the function itself.
Function = Annotated[Any, WithJsonSchema({"type": "string"})]
Baselines = Annotated[
    dict[str, Line], BeforeValidator(_by_category, json_schema_input_type=str | dict[str, str])
]
SampleCount = Annotated[int, Field(ge=1, le=100)]
Dollars = Annotated[float, Field(ge=0)]
_Value = str | bool | None
Matrix = dict[str, Annotated[list[_Value], one_or_more(_Value)]]

read_scale: Callable[[object], Scale] = TypeAdapter(
    WrittenScale, config=ConfigDict(allow_inf_nan=False)
).validate_python
"""Read a scale as the key `scale` does, or raise ValueError."""
