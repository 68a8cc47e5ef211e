"""Models, judges and benches as they are stored: whole, and never changed.

Each keeps what the user chose apart from `defaults`, which mtjudge chose. Only the first part says
whether two definitions are the same, so new defaults in a new release start no version.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mtjudge.config.schema import Params, Parser

Kind = Literal["model", "judge", "bench"]
Reference = tuple[str | None, ...]
"""An expected answer for each turn; None for a turn that has none."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    category: str
    turns: tuple[str, ...]
    reference: Reference = ()
    system: str | None = None
    context: tuple[str, ...] = ()
    """Documents that the model and the judge are shown."""
    history: tuple[str, ...] = ()
    """A fixed reply to every turn but the last, which later turns see in place of the model's."""
    first_turn: int = 1
    """The turns before it are only history: they are neither asked nor judged."""
    tags: tuple[str, ...] = ()

    @property
    def asked_turns(self) -> range:
        return range(self.first_turn, len(self.turns) + 1)

    def key(self, bench_name: str, source: str) -> int:
        """What results are stored under, so they outlive a version if their question does."""
        content = [bench_name, source, self.id, self.category, self.turns, self.reference]
        content += [self.system, self.context, self.history, self.first_turn]
        return int(digest(content), 16) >> 65


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Prompt(Frozen):
    system: str
    template: str


class BenchDefaults(Frozen):
    prompts: dict[str, Prompt]
    scale: tuple[float, float]
    answer_params: Params
    category_temperatures: dict[str, float]
    judge_params: Params
    reference_categories: tuple[str, ...] | None = None
    """The categories that are judged against a reference; None for any question that has one."""


class BenchDefinition(Frozen):
    source: str
    questions: str
    """A digest. The questions themselves are rows, which versions share."""
    defaults: BenchDefaults


class CallerDefinition(Frozen):
    model: str
    revision: str | None = None
    params: Params = {}
    defaults: Params = {}
    """Laid over the bench's parameters, and under `params`."""


class ModelDefinition(CallerDefinition):
    system: str | None = None


class JudgeDefinition(CallerDefinition):
    parser: Parser = "default"
    prompts: dict[str, Prompt] = {}
    references: dict[str, Reference] | None = None


Definition = ModelDefinition | JudgeDefinition | BenchDefinition
DEFINITION_TYPES: dict[Kind, type[Definition]] = {
    "model": ModelDefinition,
    "judge": JudgeDefinition,
    "bench": BenchDefinition,
}
