"""The comparison of two models, paired by question, and the gate that decides on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pyarrow

from mtjudge.analysis.gate.result import Verdict
from mtjudge.analysis.missing_results import missing_not_at_random
from mtjudge.analysis.selection import (
    Basis,
    Selection,
    check_basis,
    no_matches,
    old_and_new,
    scale_of,
    select,
    the_one,
)
from mtjudge.analysis.significance import LEVEL, Row, detectable, holm, p_value
from mtjudge.analysis.warnings import ONE_ORDER
from mtjudge.config.definitions import BenchDefinition, Definition, Imported, orders_of
from mtjudge.config.versions import Version, differences
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

Outcome = Literal["pass", "fail", "too little coverage"]
PairedOn = Basis | Literal["shared opponents", "ratings"]

USUAL_COVERAGE = 0.9
FEWEST_QUESTIONS = 10
_FIGURES = ["delta", "ci_low", "ci_high", "questions", "turns", "expected"]
_FIGURES += ["old_value", "new_value", "se", "p_value", "detectable"]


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

    def verdict(self, overall: Row) -> Verdict:
        """Tell a pass that rules out the drop from one that merely fails to show it."""
        if overall["gate"] == "fail":
            return "fail"
        is_enough = overall["gate"] == "pass" and overall["questions"] >= FEWEST_QUESTIONS
        return "pass" if is_enough and overall["ci_low"] > -self.max_drop else "inconclusive"

    def _outcome(self, row: Row, p_value: float, fewest: int) -> Outcome:
        if p_value < LEVEL and -row["delta"] > self.max_drop + 1e-9:
            return "fail"
        enough = row["questions"] >= fewest and row["turns"] >= self.min_coverage * row["expected"]
        return "pass" if enough else "too little coverage"


@dataclass(frozen=True)
class Comparison:
    reader: Reader
    bench: Version[Definition]
    judge: Version[Definition]
    old: Version[Definition]
    new: Version[Definition]
    basis: PairedOn
    questions: Sequence[int] | None = None
    """The keys of the only questions to compare on."""

    def table(self, by: Literal["category", "turn"], gate: Gate | None) -> pyarrow.Table:
        """Return a row for the whole bench, and then one for each category or turn."""
        if by not in ("category", "turn"):
            raise InputError(f"cannot compare by '{by}'. Choose from: category, turn.")
        if by == "turn" and gate and gate.per_category:
            raise InputError(
                "--by turn would hide the categories that --per-category gates. Drop one."
            )
        parts = self.differences(by)
        outcomes: list[str | None] = [None] * (1 + len(parts))
        if gate:
            size = len(self.reader.questions(self.bench.id))
            outcomes = [*gate.decide(self.overall, parts, size)]
        assert isinstance(self.bench.definition, BenchDefinition)
        about = {name: getattr(self, name).label for name in ("bench", "judge", "old", "new")} | {
            "basis": self.basis,
            "weighted": self.basis != "grades" and self.bench.definition.defaults.weighted,
            "largest_possible": self._span,
            **dict.fromkeys(("changes", "regressions", "warnings"), ()),
        }
        rows = [
            _name_of(row["part"], by) | {f: row.get(f) for f in _FIGURES} | {"gate": said} | about
            for row, said in zip((self.overall, *parts), outcomes, strict=True)
        ]
        rows[0] |= {"changes": self.changes(), "regressions": self.regressions()}
        rows[0]["warnings"] = self.warnings()
        for row in rows:
            row["verdict"] = "fail" if row["gate"] == "fail" else None
            row["orders"] = self.orders
        rows[0]["verdict"] = gate.verdict(rows[0]) if gate else None
        return pyarrow.Table.from_pylist(rows)

    def regressions(self) -> list[Row]:
        return list(self.reader.dicts("comparison.regressions", **self.ids))

    def changes(self) -> list[str]:
        """Nothing is known of how an imported model was made."""
        old, new = self.old.definition, self.new.definition
        return [] if Imported in (type(old), type(new)) else differences(old, new)

    def warnings(self) -> list[str]:
        """Pairing does not correct for missing results that depend on the answers."""
        lines = [ONE_ORDER] * (self.orders == "one")
        if self.basis in ("shared opponents", "ratings"):
            return lines
        questions = self.questions or select(self.reader, self.bench.id).questions
        both = Selection(self.bench.id, 0, questions, [self.old.id, self.new.id])
        return [*lines, *missing_not_at_random(self.reader, both, self.judge.id, self.basis)]

    def most_telling(self) -> "Comparison":
        """Return this comparison or, in place of a few matches, that on shared opponents."""
        if self.basis == "grades":
            return self
        shared = replace(self, basis="shared opponents")
        return shared if has_few_matches(self.overall, shared.overall) else self

    @cached_property
    def overall(self) -> Row:
        return self.differences("all")[0]

    def differences(self, slice_: str) -> list[Row]:
        """Return a row for each part of the slice, even one in which the two share no result."""
        ids = self.ids | {"slice": slice_, "span": self._span}
        found = {
            row["part"]: row | {"p_value": p_value(row, self._span), "detectable": detectable(row)}
            for row in self.reader.dicts("comparison.differences", **ids)
        }
        return [
            found.get(part, {"part": part, "questions": 0, "turns": 0}) | {"expected": expected}
            for part, expected in self.reader.rows("comparison.expected_turns", **ids)
        ]

    @property
    def orders(self) -> str | None:
        return None if self.basis == "grades" else orders_of(self.judge.definition)

    @property
    def _span(self) -> float:
        return span_of(self.bench, self.judge, self.basis)

    @property
    def ids(self) -> Row:
        ids = {name: getattr(self, name).id for name in ("bench", "judge", "old", "new")}
        return ids | {"basis": self.basis, "questions": self.questions}


def span_of(bench: Version[Definition], judge: Version[Definition], basis: PairedOn) -> float:
    """Return the largest difference that there can be."""
    low, high = scale_of(bench, judge)
    return {"grades": high - low, "matches": 0.5, "ratings": 0.5}.get(basis, 1)


def has_few_matches(direct: Row, shared: Row) -> bool:
    """Say whether two models met so seldom that their shared opponents tell more."""
    return bool(direct["turns"] < shared["turns"] / 2)


def _name_of(part: str, by: str) -> Row:
    if by == "turn":
        return {"category": "all", "turn": int(part) if part else None}
    return {"category": part or "all"}


def find_comparison(
    reader: Reader, old: str, new: str, bench: str | None, judge: str | None, on: Basis | None
) -> Comparison:
    """Choose the bench, the judge and the kind of result, where the user did not name them."""
    check_basis(on)
    versions = reader.versions()
    models = old_and_new(versions, "model", old, new)
    rows = reader.rows(
        "comparison.bases",
        old=models[0].id,
        new=models[1].id,
        benches=[version.id for version in versions.benches(bench)],
        judge=versions.find("judge", judge).id if judge else None,
    )
    found = [
        Comparison(reader, versions.by_id[bench_id], versions.by_id[judge_id], *models, basis)
        for bench_id, judge_id, basis in rows
        if on in (None, basis)
    ]
    usable = [each for each in found if each.basis == "grades" or not no_matches([each.bench])]
    if not usable:
        given = " and ".join(f for f, value in (("--bench", bench), ("--judge", judge)) if value)
        raise InputError(
            no_matches(each.bench for each in found)
            or f"no judge has {on or 'results'} for both '{old}' and '{new}'. "
            f"Run a sweep with both{given and f', or check {given}'}."
        )
    on_bench = the_one((each.bench for each in usable), "--bench")
    by_judge = the_one((each.judge for each in usable if each.bench is on_bench), "--judge")
    direct = next(each for each in usable if each.bench is on_bench and each.judge is by_judge)
    return direct.most_telling()
