"""What a gate found. The terminal, the comment and the JUnit file all show these values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["pass", "fail", "inconclusive"]
Outcome = Verdict | Literal["not measured", "missing results", "nothing accepted"]
"""The last three are no verdicts: each says why a model has none."""


class Difference(NamedTuple):
    """The new side less the old one, on the questions that both have. None is for no questions."""

    category: str | None
    """None is the whole bench."""
    old_value: float | None
    new_value: float | None
    delta: float | None
    ci_low: float | None
    ci_high: float | None
    questions: int
    is_sure_drop: bool


class Regression(NamedTuple):
    question_id: str
    turn: int
    category: str
    question: str
    old_value: float
    new_value: float
    old_answer: str
    new_answer: str
    reason: str
    """What the judge wrote of the new answer. A check may have written nothing."""


class Rule(NamedTuple):
    """How a model fared under one rule of the gate. Each is one test case in JUnit."""

    name: str
    """`max_drop`, `max_drop in CATEGORY`, `min_score` or `must_pass`."""
    outcome: Outcome
    why: str
    """Whole sentences, with the figures and any remedy."""


@dataclass(frozen=True)
class Finding:
    """One model under one judge."""

    model: str
    judge: str
    against: str | None
    """The label of the results that it is held against, such as `bot@v1`."""
    outcome: Outcome
    rules: Sequence[Rule]
    basis: str
    """`grades`, `matches` or `shared opponents`, as in `compare`."""
    score: float | None
    """The model's own figure, over all the questions that it was asked."""
    overall: Difference | None
    categories: Sequence[Difference]
    regressions: Sequence[Regression]
    """The five worst."""
    changes: Sequence[str]
    """What differs between the two definitions of the model."""
    warnings: Sequence[str]


@dataclass(frozen=True)
class GateResult:
    bench: str
    standard: str
    """What the models are held against, in words that can follow "against"."""
    outcome: Outcome
    """The worst of the findings'. It is `not measured` only if all of them are."""
    findings: Sequence[Finding]
    notes: Sequence[str]
    """What a reviewer should know, such as who accepted the results, or that the rules changed."""
    calls: int
    cost_usd: float | None
    """Of the priced calls that this gate made."""
    unpriced_calls: int
