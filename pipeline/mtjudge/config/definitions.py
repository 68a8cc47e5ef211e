"""Models, judges and benches as they are stored: whole, and never changed.

Each keeps what the user chose apart from `defaults`, which mtjudge chose. Only the first part says
whether two definitions are the same, so new defaults in a new release start no version.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, JsonValue

from mtjudge.config.schema import LOG_BENCHES
from mtjudge.config.value_types import Mode, Params, Parser, Scale, Unit

Kind = Literal["model", "judge", "bench"]
Reference = tuple[str | None, ...]
"""A reference holds an expected answer for each turn, or None for a turn that has none."""

FROM_RESULTS = "results"
"""A bench has this source if it is known only from imported results. Later files may fill in its
questions' text, so only their ids make their keys."""
PROBE = "probe"
"""A bench has this source if an audit made it for itself. No figure counts its results."""
FROM_LOGS = frozenset(LOG_BENCHES.values())
"""A bench of logs has one of these sources. Its conversations may go on, so only their ids make
their keys."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class Image(NamedTuple):
    digest: str
    """This is the SHA-256 of the file, which stands for the image in a call's id."""
    media_type: str
    width: int
    height: int
    base64: str = ""
    """This is the file. It is blank in a stored question, until `Reader.with_images` reads it."""

    @property
    def label(self) -> str:
        kind = self.media_type.removeprefix("image/").upper()
        return f"{kind}, {self.width} x {self.height}, {self.digest[:12]}"


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    category: str
    turns: tuple[str, ...]
    reference: Reference = ()
    system: str | None = None
    context: tuple[str, ...] = ()
    """The model and the judge are shown these documents."""
    history: tuple[str, ...] = ()
    """Later turns see these fixed replies to the earlier ones, in place of the model's own."""
    first_turn: int = 1
    """The turns before it are only history: they are neither asked nor judged."""
    required_temperature: float | None = None
    """This replaces the bench's temperature."""
    tags: tuple[str, ...] = ()
    meta: Params = field(default_factory=dict, hash=False)
    """These are the row's other columns. They are no part of its key."""
    recorded: tuple[str, ...] | None = None
    """A conversation from a log has all its messages here, each as JSON in OpenAI's form."""
    thread: str | None = None
    """The rows of a log that may be of one conversation share this."""
    tools: str | None = None
    """The model is offered these, beside its own. They are a JSON list in OpenAI's form."""
    images: tuple[tuple[Image, ...], ...] = ()
    """If the question has any images, this holds those of each turn."""

    @property
    def asked_turns(self) -> range:
        return range(self.first_turn, len(self.turns) + 1)

    @property
    def wording(self) -> tuple[object, ...]:
        """Return everything that a model is shown of the question."""
        images = tuple(tuple(image.digest for image in own) for own in self.images)
        more = filter(None, [self.tools, images])
        return self.turns, self.system, self.context, self.history, *more

    def images_at(self, turn: int) -> tuple[Image, ...]:
        return self.images[turn - 1] if self.images else ()

    def key(self, bench_name: str, source: str) -> int:
        """Return the key of its results, which bench versions share while it is unchanged."""
        content: list[object] = [bench_name, source, self.id]
        if source != FROM_RESULTS and source not in FROM_LOGS:
            content += [self.category, *self.wording, self.first_turn, self.reference]
            content += [] if self.required_temperature is None else [self.required_temperature]
        return int(digest(content), 16) >> 65

    def conversation(self, own: Mapping[int, str], turn: int) -> list[str]:
        """Return a model's replies up to `turn`, given its `own` answers by turn."""
        if self.history:
            return [*self.history[: turn - 1], own[turn]]
        # Only an imported conversation goes on after a blank answer.
        return [own.get(number, "") for number in range(1, turn + 1)]

    def before(self, own: Mapping[int, str], turn: int) -> Sequence[str]:
        """Return the replies that a model sees when it is asked `turn`."""
        return self.history[: turn - 1] if self.history else self.conversation(own, turn - 1)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Prompt(Frozen):
    system: str
    template: str


class BenchDefaults(Frozen):
    prompts: dict[str, Prompt]
    scale: Scale
    answer_params: Params
    category_temperatures: dict[str, float]
    judge_params: Params
    reference_categories: tuple[str, ...] | None = None
    """These are judged against a reference. None means every question that has one."""
    modes: tuple[Mode, ...] = ("single",)
    baselines: dict[str, str] = {}
    """This names the baseline model of each category."""
    scoring: Literal["mean", "worst-turn", "category-mean"] = "mean"
    """With worst-turn, a question scores its lowest turn and every category weighs the same.
    With category-mean, questions have one turn, and every category weighs the same."""
    weighted: bool = False
    """If so, the bench's main figure counts each verdict alone, by its weight."""
    orders: Literal["both", "one"] = "both"
    """With one, each pair is judged in a single order, which makes a verdict but no match."""
    labels: tuple[str, ...] = ()
    """If set, the pairwise prompt asks for one token: the first or the second answer's label."""
    wrong_references: tuple[str, ...] = ()
    """These are the ids of the questions whose reference is reported wrong."""
    caveat: str | None = None
    """This is printed beside every figure that rests on `prompts`."""
    check: str | None = None
    """This built-in check is the judge of a sweep that names none."""
    checklist_column: str | None = None
    """This has a list of criteria for each turn, for a judge with no standard of its own."""
    file_column: str | None = None
    """This names a question's attachment, within the bench's folder."""
    needs_tools: bool = False
    """If so, the figures of a model that has no tools are labelled."""
    unscored: bool = False
    """If so, the right answers are withheld, and nothing may judge a model's."""
    environment: str | None = None
    """This names what carries out the questions' tools, in place of a model's `run_tools`."""


class BenchDefinition(Frozen):
    source: str
    questions: str
    """This is a digest. The questions themselves are rows, which versions share."""
    defaults: BenchDefaults


class CallerDefinition(Frozen):
    model: str
    revision: str | None = None
    params: Params = {}
    defaults: Params = {}
    """These override the bench's parameters, and `params` overrides these."""
    columns: tuple[str, ...] | None = None
    """It reads these columns of a row, so an edit of one replaces its results on that row."""


class ModelDefinition(CallerDefinition):
    system: str | None = None
    source: str | None = None
    """This is a digest of the file that holds its Python function."""
    http: Params | None = None
    """This has a web service's `body`, `text` and `context`."""
    tools: list[JsonValue] | None = None
    run_tools: str | None = None
    """This is the name of the function that carries out tool calls, and a digest of its file."""
    max_steps: int | None = None


class JudgeDefinition(CallerDefinition):
    parser: Parser = "default"
    prompts: dict[str, Prompt] = {}
    references: dict[str, Reference] | None = None
    scale: Scale | None = None
    scale_is_set: bool = False
    """If so, the rubric's scale is known to come from the key `scale`. This starts no version."""
    rubric: str | None = None
    rubric_prompts: dict[str, Prompt] = {}
    """This is our wording around the rubric or criteria. Like `defaults`, it starts no version."""
    filled: Literal[True] | None = None
    """If so, columns fill the rubric's placeholders. The first release sent them as text."""
    pass_fail: Literal[True] | None = None
    """If so, the judge is asked for PASS or FAIL, which are stored as 1 and 0."""
    criteria: tuple[str, ...] | None = None
    check: str | None = None
    value: JsonValue = None
    source: str | None = None
    """This is a digest of the file that holds the check's function."""
    pass_mark: float | None = None
    """A grade of this or more passes. With None, there is no pass or fail."""
    where: dict[str, tuple[str, ...]] | None = None
    unit: Unit | None = None
    """This is set where the rubric or criteria are for a whole conversation."""
    output: Literal["json", "logprobs"] | None = None
    orders: Literal["one"] | None = None
    """If so, one verdict settles a match. As a version of its own, it never mixes with both."""


class Imported(Frozen):
    """A model or judge that is known only by its results, and cannot be called."""

    imported: str
    """This is a digest of the results that began the version."""
    scale: Scale | None = None
    pass_mark: float | None = None


Definition = ModelDefinition | JudgeDefinition | BenchDefinition | Imported
_TYPES: dict[Kind, type[Definition]] = {
    "model": ModelDefinition,
    "judge": JudgeDefinition,
    "bench": BenchDefinition,
}


def parse_definition(kind: Kind, text: str) -> Definition:
    fields = json.loads(text)
    return (Imported if "imported" in fields else _TYPES[kind]).model_validate(fields)


def orders_of(judge: Definition) -> str:
    return getattr(judge, "orders", None) or "both"


def imported(results: Mapping[tuple[object, ...], object], scale: Scale | None = None) -> Imported:
    return Imported(imported=digest(sorted(map(json.dumps, results.items()))), scale=scale)
