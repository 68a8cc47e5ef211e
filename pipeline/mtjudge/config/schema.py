"""The keys of a sweep.

A key's docstring is its description in the JSON Schema and in the manual.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mtjudge.config.value_types import (
    ANY_CASE,
    Baselines,
    Dollars,
    Function,
    JudgeScale,
    Line,
    Lines,
    Matrix,
    ModelId,
    Modes,
    Params,
    Parser,
    Positive,
    SampleCount,
    Texts,
    Unit,
    by_model_key,
    one_or_more,
    sendable,
)
from mtjudge.errors import suggest

Api = Literal["openai", "anthropic", "gemini", "responses"]
"""The wire protocols. Each is a module of the same name in `providers`."""

Drop = Annotated[float, Field(ge=0)]

LOG_BENCHES: dict[Unit, str] = {"turn": "conversations", "conversation": "whole-conversations"}
"""The name of the bench that logs are kept in, for each unit."""
IGNORED = "x-"
"""A key that starts so is the user's own, such as a place for a YAML anchor."""
VERSIONED_NAME = re.compile(r"(.+)@v(\d{1,9})(?:#\d{1,9})?")
_ONLY_FOR_CHAT_MODELS = ["params", "base_url", "batch", "allow_drift", "prompts", "parser"]
_ONLY_FOR_CHAT_MODELS += ["rubric", "criteria", "scale", "api", "tier", "system_role", "output"]
_ONLY_FOR_CHAT_MODELS += ["tools", "run_tools", "max_steps"]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, str) and "model" in cls.model_fields:
            return {"model": data}
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if not str(key).startswith(IGNORED)}
        unknown = {
            key: f"unknown key '{key}'. {cls._advice_on(str(key))}"
            for key in data
            if key not in cls.written_keys()
        }
        if unknown:
            raise PydanticCustomError("unknown_keys", "unknown keys", {"keys": unknown})
        # A key whose lines are all commented out is as good as absent.
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def written_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def _advice_on(cls, key: str) -> str:
        is_misplaced = (
            cls is SweepSpec and key in ModelSpec.written_keys() + JudgeSpec.written_keys()
        )
        if is_misplaced and key != "model":
            return "It goes in the entry of a model or a judge."
        advice = suggest(key, cls.written_keys())
        is_ambiguous = cls is SweepSpec and key == "model"
        return advice + " With 'conversations', it is 'model_name'." * is_ambiguous


class CallerSpec(Section):
    """The keys that models and judges have in common."""

    name: Line | None = None
    """The name that results are stored under; by default, what follows the slash in `model`."""
    model: ModelId | None = None
    """The model to call, as `provider/model`; leave it out to use the stored answers of `name`."""
    params: Annotated[Params, AfterValidator(sendable)] = {}
    """Parameters for each request, such as `max_tokens`, where `null` leaves a default out."""
    revision: Line | None = None
    """Any text, or `${NAME}`; change it to start a new version when the weights have changed."""
    base_url: Line | None = None
    """The URL of this one's own server, in place of its provider's."""
    meta: Params = {}
    """Any keys and values of your own, which SQL can read and which start no version."""
    allow_drift: bool = False
    """Whether to go on when the provider starts to serve another model under the same id."""
    batch: bool = False
    """Whether to use the provider's batch API, at half the price and up to a day a step."""
    api: Annotated[Api, ANY_CASE] | None = None
    """The protocol to call this one by, in place of its provider's; it starts no version."""
    tier: Annotated[Literal["flex", "priority"], ANY_CASE] | None = None
    """The service tier to ask for, where `flex` is cheaper and slower; it starts no version."""
    system_role: bool = True
    """With `false`, the system prompt opens the first user message, for a model that has none."""
    # `matrix.py` removes this key before any is checked. It is here for editors and suggestions.
    matrix: Annotated[Matrix, Field(exclude=True)] = {}
    """Lists of values by name; each combination is one entry, with `{name}` filled in."""

    @property
    def label(self) -> str:
        return self.name or (self.model or "").partition("/")[2]

    @property
    def ways(self) -> list[str]:
        """The keys that say what is called. A model has none if it only names stored answers."""
        return [key for key in ("model", "python", "http", "check") if getattr(self, key, None)]

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.ways[1:]:
            raise ValueError(f"has both '{self.ways[0]}' and '{self.ways[1]}'. Keep one.")
        if self.ways and not self.label:
            raise ValueError(f"has '{self.ways[0]}' and no 'name'. Add one.")
        for key in _ONLY_FOR_CHAT_MODELS if self.ways and not self.model else ():
            if key in self.model_fields_set:
                raise ValueError(f"'{key}' does not go with '{self.ways[0]}'. Remove it.")
        if self.ways and VERSIONED_NAME.fullmatch(self.label):
            raise ValueError(
                f"'{self.label}' reads as a stored version. Give it a name without '@v', "
                "or leave out 'model' to use the stored answers."
            )
        return self


class HttpSpec(Section):
    """A web service that answers in place of a chat model."""

    url: Line
    """Where to post each turn, in which `${NAME}` stands for an environment variable."""
    body: JsonValue
    """The JSON to post, with `{question}`, `{messages}`, `{session}` or a column as a value."""
    text: Line
    """A JMESPath expression for the answer in the service's reply."""
    context: Line | None = None
    """A JMESPath expression for the documents that the answer rests on."""
    headers: dict[str, str] = {}
    """HTTP headers for each request, in which `${NAME}` stands for an environment variable."""


class ModelSpec(CallerSpec):
    """A model whose answers are judged."""

    python: Function = None
    """A function that answers, as `FILE:FUNCTION` or `MODULE:FUNCTION`, in place of `model`."""
    http: HttpSpec | None = None
    """A web service that answers, in place of `model`."""
    timeout: Positive | None = None
    """The seconds that `python` or `http` may take for a turn, or `run_tools` for one call."""
    system: str | None = None
    """The system prompt, of which there is none by default."""
    system_file: Line | None = None
    """The path of a file that holds the system prompt, in place of `system`."""
    samples: SampleCount | None = None
    """How often this model answers each question, in place of the sweep's `samples`."""
    refresh: Annotated[Literal["daily"], ANY_CASE] | None = None
    """With `daily`, the model is asked afresh once in each UTC day, which starts no version."""
    tools: tuple[Params, ...] | Line | None = None
    """The tools that the model may call, in OpenAI's form, or the path of a file of them."""
    run_tools: Function = None
    """A function that carries out tool calls, as `FILE:FUNCTION`, given a name and arguments."""
    max_steps: Annotated[int, Field(gt=0, le=200)] | None = None
    """With `run_tools`, the most calls to the model for one turn; by default 10."""

    @property
    def function(self) -> object:
        """The user's function that answers, or that carries out tool calls, if there is one."""
        return self.python or self.run_tools

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.system is not None and self.system_file:
            raise ValueError("has both 'system' and 'system_file'. Keep one.")
        if self.max_steps and not self.run_tools:
            raise ValueError("'max_steps' goes with 'run_tools'. Add that, or remove it.")
        if self.model and self.timeout and not self.run_tools:
            raise ValueError("a chat model's 'timeout' goes under 'providers'. Move it there.")
        if not self.ways and self.model_fields_set - {"samples"} != {"name"}:
            raise ValueError(
                "has no 'model'. Add 'model: provider/model', "
                "or give only 'name' to use stored answers."
            )
        return self


class JudgeSpec(CallerSpec):
    """A model that grades answers, or gives verdicts on pairs of them."""

    model: ModelId | None = None
    """The model to call, as `provider/model`."""
    check: Function = None
    """One of equals, contains, regex, number, json, tool-call and gaia, or `FILE:FUNCTION`."""
    value: JsonValue = None
    """What `check` compares an answer with, in place of the reference."""
    criteria: Texts | None = None
    """Statements that the judge marks as met or not, in one call; the score is the share met."""
    prompts: Line | None = None
    """The path of a file of whole judge prompts, which replace the bench's."""
    references: Line | None = None
    """The path of a file of reference answers, which replace the bench's."""
    parser: Annotated[Parser, ANY_CASE] = "default"
    """How a grade or verdict is read from the reply: by our rules, or exactly as FastChat does."""
    rubric: str | None = None
    """One of `coherence`, `task-completion`, `groundedness`, `correctness` or your words."""
    scale: JudgeScale | None = None
    """The range of the scores of `rubric` or `prompts`, as in `1-5`, or else `pass-fail`."""
    pass_mark: Annotated[float | None, Field(alias="pass")] = None
    """The lowest score that passes."""
    where: dict[str, Texts] = {}
    """Judge only the rows that have one of these values in each of these columns."""
    output: Annotated[Literal["text", "json", "logprobs"], ANY_CASE] = "text"
    """How the judge gives its value: in its text, as JSON under a schema, or by probabilities."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.ways:
            raise ValueError("has no 'model'. Add 'model: provider/model', or a 'check'.")
        if self.value is not None and not self.check:
            raise ValueError("'value' goes with 'check'. Add one, or remove it.")
        given = [k for k in ("rubric", "prompts", "criteria") if getattr(self, k) is not None]
        if given[1:]:
            raise ValueError(f"has both '{given[0]}' and '{given[1]}'. Keep one.")
        if self.scale and self.rubric is None and not self.prompts:
            raise ValueError("'scale' goes with 'rubric' or 'prompts'. Add one, or remove it.")
        return self


class ProviderSpec(Section):
    """A server that models are called at."""

    api: Annotated[Api, ANY_CASE] | None = None
    """The protocol that the server speaks, which a provider that is not built in must state."""
    base_url: Line | None = None
    """The server's URL, in which `${NAME}` stands for an environment variable."""
    api_key_env: Line | None = None
    """The name of the environment variable that holds the key, and never the key itself."""
    timeout: Positive | None = None
    """The seconds that one attempt may take; by default 600, or more for a large output cap."""
    headers: dict[str, str] = {}
    """More HTTP headers for each request, in which `${NAME}` stands for an environment variable."""
    project: Line | None = None
    """For `vertex`, the Google Cloud project; by default `GOOGLE_CLOUD_PROJECT`."""
    location: Line | None = None
    """For `vertex`, a location such as `global`; by default `GOOGLE_CLOUD_LOCATION`."""
    region: Line | None = None
    """For `bedrock`, the AWS region; by default `AWS_REGION`."""
    scope: Line | None = None
    """For `azure` or a server of your own, the scope of an Entra token to use in place of a key."""


class Limit(Section):
    """The rate limits of a provider or a model."""

    rpm: Positive | None = None
    """The most requests in a minute."""
    tpm: Positive | None = None
    """The most tokens in a minute."""
    concurrency: Annotated[int, Field(gt=0)] | None = None
    """The most calls in flight at once."""


PricedTier = Literal[
    "flex", "priority", "fast", "ultrafast", "offpeak", "scale", "provisioned_throughput", "other"
]


class Price(Section):
    """The prices of a provider or a model."""

    input: Dollars
    """US dollars for a million input tokens."""
    output: Dollars
    """US dollars for a million output tokens, reasoning included."""
    cached_input: Dollars | None = None
    """US dollars for a million tokens read from the prompt cache; by default, `input`."""
    cache_write: Dollars | None = None
    """US dollars for a million tokens written to the prompt cache; by default, `input`."""
    tiers: dict[PricedTier, Annotated[float, Field(ge=0)]] = {}
    """Each service tier's price, as a multiple of these; by default, 0.5 for `flex`."""


class Selection(Section):
    """A choice among the bench's questions. Its keys combine."""

    limit: Annotated[int, Field(gt=0)] | None = None
    """Ask only this many questions, spread over the categories."""
    draw: Annotated[int, Field(gt=0)] | None = None
    """Ask this many questions, drawn at random and equally from each category."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed of `draw`; under the same seed, a larger draw keeps the smaller."""
    ids: Lines | None = None
    """Ask only the questions with these ids."""
    categories: Lines | None = None
    """Ask only the questions in these categories."""
    tags: Lines | None = None
    """Ask only the questions with at least one of these tags."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.seed and not self.draw:
            raise ValueError("'seed' goes with 'draw'. Add that, or remove it.")
        return self


class Adaptive(Section):
    """When the mode `pairwise-adaptive` stops, and how it draws its matches."""

    share: Annotated[float, Field(gt=0, le=1)] | None = None
    """The most matches to play, as a share of all pairs' matches; 0.1 unless `width` is set."""
    width: Positive | None = None
    """Stop once no rating's 95% interval is wider than this many Elo points."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed for the random choice of matches."""


class Rows(Section):
    """Some of the bench's questions. Its keys combine."""

    ids: Lines | None = None
    """The questions with these ids."""
    categories: Lines | None = None
    """The questions in these categories."""
    tags: Lines | None = None
    """The questions with at least one of these tags."""


class GateSpec(Section):
    """What `mtjudge gate` asks of each model. A number is for all judges, or is given by judge."""

    max_drop: Drop | dict[str, Drop] | None = None
    """The largest drop to allow; by default 0.3 from 1 to 10, and as much of any other scale."""
    min_score: float | dict[str, float] | None = None
    """The lowest score to allow, under each judge whose scale has it."""
    per_category: bool = True
    """Whether a sure drop in one category fails too."""
    must_pass: Rows | None = None
    """The rows that must reach the pass mark, in every sample."""


class SweepSpec(Section):
    """A sweep: which questions to ask, of which models, and who judges the answers."""

    bench: Line = "mt-bench"
    """A public bench's name, the path of a file of questions, or a bench in the database."""
    conversations: Lines | None = None
    """Logs to grade, as a path, a glob or a list of them, in place of `bench` and `models`."""
    unit: Annotated[Unit, ANY_CASE] = "turn"
    """What gets a grade in `conversations`: each reply, or each conversation as a whole."""
    model_name: Line | None = None
    """The name of the model behind the rows of `conversations` that name none."""
    questions: Selection = Selection()
    """Which of the bench's questions to ask; by default, all of them."""
    samples: SampleCount = 1
    """How often each model answers each question, up to 100; raising it starts no version."""
    modes: Modes | None = None
    """How answers are judged; by default `single`, or for Arena-Hard `pairwise-baseline`."""
    orders: Annotated[Literal["both", "one"], ANY_CASE] = "both"
    """With `one`, each match is played in one order, for half the calls; it versions the judges."""
    baseline: Baselines = {}
    """The opponent in `pairwise-baseline`: a name, or one for each category and `*` for others."""
    adaptive: Adaptive = Adaptive()
    """The settings of the mode `pairwise-adaptive`."""
    models: Annotated[tuple[ModelSpec, ...], Field(min_length=1), one_or_more(ModelSpec | str)] = ()
    """The models that answer, each as `provider/model` or as a mapping."""
    judges: Annotated[tuple[JudgeSpec, ...], Field(min_length=1), one_or_more(JudgeSpec | str)] = ()
    """The judges, each as `provider/model` or as a mapping; by default, a bench's own check."""
    providers: Annotated[dict[str, ProviderSpec], BeforeValidator(by_model_key)] = {}
    """Servers of your own, and changes to the built-in providers, by the provider's name."""
    limits: Annotated[dict[str, Limit], BeforeValidator(by_model_key)] = {}
    """Rate limits to keep to, by `provider` or `provider/model`."""
    prices: Annotated[dict[str, Price], BeforeValidator(by_model_key)] = {}
    """Prices in place of the known ones, by `provider` or `provider/model`."""
    budget_usd: Dollars | None = None
    """The most that one run may spend, in US dollars, for which every model needs a price."""
    patience: Annotated[float, Field(ge=0)] | None = None
    """The seconds to wait for a server that is down; by default, two hours."""
    allow_missing: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of any one model's results that may be missing before the run exits 3."""
    gate: GateSpec = GateSpec()
    """The rules of `mtjudge gate`."""
