"""The keys of a sweep, and what each may hold."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mtjudge.errors import suggest

Api = Literal["openai", "anthropic", "gemini"]
Mode = Literal["single", "pairwise-baseline", "pairwise-all", "pairwise-adaptive"]
Parser = Literal["default", "fastchat"]
Params = dict[str, JsonValue]
Scale = tuple[float, float]

EVERY_CATEGORY = "*"
VERSIONED_NAME = re.compile(r"(.+)@v(\d{1,9})")
OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_OUR_REQUEST_FIELDS = ("model", "messages", "contents", "system", "stream", "n")
_COUNTS_OF_REPLIES = ("candidatecount", "bestof", "numreturnsequences")


def plain_name(parameter: str) -> str:
    """The same for `max_tokens` and `maxTokens`."""
    return parameter.lower().replace("_", "")


def numbers_in(params: Params) -> Iterator[tuple[str, float]]:
    """Every parameter that holds a number, at any depth. Gemini also takes one in quotes."""
    for name, value in params.items():
        if isinstance(value, dict):
            yield from numbers_in(value)
        elif isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
            yield name, float(value)


def model_key(text: str) -> str:
    """`provider` or `provider/model` as it is matched: a provider's letter case does not count."""
    provider, slash, model = text.strip().partition("/")
    return provider.lower() + slash + model


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple | range | set) else [value]


def _lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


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


def _by_model_key(section: object) -> object:
    if not isinstance(section, dict):
        return section
    written: dict[str, object] = {}
    for key in section:
        if (first := written.setdefault(model_key(str(key)), key)) != key:
            raise ValueError(f"'{first}' and '{key}' are one name. Keep one.")
    return {key: section[as_written] for key, as_written in written.items()}


def _sendable(params: Params) -> Params:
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
    """`1-5` and `1 to 5` are `[1, 5]`."""
    ends = re.split(r" ?(?:-|\u2013|to|\.\.) ?", value) if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError("must be the lowest and the highest score, such as [1, 5].")
    return ends


def _rising(scale: Scale) -> Scale:
    if not 0 <= scale[0] < scale[1]:
        raise ValueError("must rise from 0 or more, such as [1, 5].")
    return scale


Line = Annotated[str, AfterValidator(_one_line)]
Lines = Annotated[tuple[Line, ...], BeforeValidator(_listed), Field(min_length=1)]
ModelId = Annotated[Line, AfterValidator(_provider_and_model)]
Modes = Annotated[
    tuple[Annotated[Mode, BeforeValidator(_lower_case)], ...],
    BeforeValidator(_listed),
    Field(min_length=1),
]
Positive = Annotated[float, Field(gt=0)]
WrittenScale = Annotated[Scale, BeforeValidator(_two_ends), AfterValidator(_rising)]
Dollars = Annotated[float, Field(ge=0)]

read_scale: Callable[[object], Scale] = TypeAdapter(
    WrittenScale, config=ConfigDict(allow_inf_nan=False)
).validate_python
"""Raises ValueError."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, str) and "model" in cls.model_fields:
            return {"model": data}
        if not isinstance(data, dict):
            return data
        unknown = {
            key: f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}"
            for key in data
            if key not in cls.model_fields
        }
        if unknown:
            raise PydanticCustomError("unknown_keys", "unknown keys", {"keys": unknown})
        # A key whose lines are all commented out is as good as absent.
        return {key: value for key, value in data.items() if value is not None}


class CallerSpec(Section):
    """What candidates and judges have in common."""

    name: Line | None = None
    model: ModelId | None = None
    params: Annotated[Params, AfterValidator(_sendable)] = {}
    revision: Line | None = None
    base_url: Line | None = None
    meta: Params = {}
    allow_drift: bool = False
    batch: bool = False

    @property
    def label(self) -> str:
        return self.name or (self.model or "").partition("/")[2]

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.model and VERSIONED_NAME.fullmatch(self.label):
            raise ValueError(
                f"'{self.label}' reads as a stored version. Give it a name without '@v', "
                "or leave out 'model' to use the stored answers."
            )
        return self


class ModelSpec(CallerSpec):
    system: str | None = None
    system_file: Line | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.system is not None and self.system_file:
            raise ValueError("has both 'system' and 'system_file'. Keep one.")
        if not self.model and self.model_fields_set != {"name"}:
            raise ValueError(
                "has no 'model'. Add 'model: provider/model', "
                "or give only 'name' to use stored answers."
            )
        return self


class JudgeSpec(CallerSpec):
    model: ModelId
    prompts: Line | None = None
    references: Line | None = None
    parser: Annotated[Parser, BeforeValidator(_lower_case)] = "default"
    rubric: str | None = None
    scale: WrittenScale | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rubric is not None and self.prompts:
            raise ValueError("has both 'rubric' and 'prompts'. Keep one.")
        if self.scale and self.rubric is None and not self.prompts:
            raise ValueError("'scale' goes with 'rubric' or 'prompts'. Add one, or remove it.")
        return self


class ProviderSpec(Section):
    api: Annotated[Api, BeforeValidator(_lower_case)] | None = None
    base_url: Line | None = None
    api_key_env: Line | None = None
    timeout: Positive | None = None
    headers: dict[str, str] = {}


class Limit(Section):
    rpm: Positive | None = None
    tpm: Positive | None = None
    concurrency: Annotated[int, Field(gt=0)] | None = None


class Price(Section):
    """US dollars for a million tokens. A cache rate that is left out is the input rate."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None


class Selection(Section):
    limit: Annotated[int, Field(gt=0)] | None = None
    ids: Lines | None = None
    categories: Lines | None = None
    tags: Lines | None = None


class Adaptive(Section):
    share: Annotated[float, Field(gt=0, le=1)] | None = None
    width: Positive | None = None
    seed: Annotated[int, Field(ge=0)] = 0


class SweepSpec(Section):
    bench: Line = "mt-bench"
    questions: Selection = Selection()
    modes: Modes | None = None
    baseline: Annotated[dict[str, Line], BeforeValidator(_by_category)] = {}
    """By category. One name for all of them stands under EVERY_CATEGORY."""
    adaptive: Adaptive = Adaptive()
    models: Annotated[tuple[ModelSpec, ...], BeforeValidator(_listed), Field(min_length=1)]
    judges: Annotated[tuple[JudgeSpec, ...], BeforeValidator(_listed), Field(min_length=1)]
    providers: Annotated[dict[str, ProviderSpec], BeforeValidator(_by_model_key)] = {}
    limits: Annotated[dict[str, Limit], BeforeValidator(_by_model_key)] = {}
    prices: Annotated[dict[str, Price], BeforeValidator(_by_model_key)] = {}
    budget_usd: Dollars | None = None
    patience: Annotated[float, Field(ge=0)] | None = None
    allow_missing: Annotated[float, Field(ge=0, le=1)] = 0
