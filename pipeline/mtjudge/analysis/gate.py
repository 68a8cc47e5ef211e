"""The regression gate, which decides whether a new model may replace an old one. No I/O."""

from dataclasses import dataclass
from typing import Literal

from mtjudge.analysis.significance import Row, holm
from mtjudge.errors import InputError

Outcome = Literal["pass", "fail", "too little coverage"]

USUAL_COVERAGE = 0.9
FEWEST_QUESTIONS = 10
_LEVEL = 0.05


@dataclass(frozen=True)
class Gate:
    max_drop: float
    per_category: bool
    min_coverage: float

    def __post_init__(self) -> None:
        if not 0 <= self.max_drop < float("inf"):
            raise InputError("--max-drop is the size of a drop, such as 0.3. Give 0 or more.")
        if not 0 < self.min_coverage <= 1:
            raise InputError("--min-coverage is a share above 0 and up to 1, such as 0.9.")

    def decide(self, overall: Row, categories: list[Row], bench_size: int) -> list[Outcome | None]:
        """Return the overall outcome, which is the worst of all, and then each category's."""
        corrected = holm([row.get("p_value", 1) for row in categories])
        parts = [
            self._outcome(row, p, fewest=1) if self.per_category else None
            for row, p in zip(categories, corrected, strict=True)
        ]
        fewest = max(2, min(FEWEST_QUESTIONS, bench_size))
        found = {self._outcome(overall, overall.get("p_value", 1), fewest), *parts}
        worst_first: tuple[Outcome, ...] = "fail", "too little coverage", "pass"
        return [next(outcome for outcome in worst_first if outcome in found), *parts]

    def _outcome(self, row: Row, p_value: float, fewest: int) -> Outcome:
        if p_value < _LEVEL and -row["delta"] > self.max_drop + 1e-9:
            return "fail"
        enough = row["questions"] >= fewest and row["turns"] >= self.min_coverage * row["expected"]
        return "pass" if enough else "too little coverage"
