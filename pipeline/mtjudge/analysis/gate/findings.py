"""How each model of a finished run fares under the gate's rules, read from the database."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mtjudge.analysis.comparison import FEWEST_QUESTIONS, USUAL_COVERAGE, Comparison, span_of
from mtjudge.analysis.gate.result import Finding, Outcome, Regression, Rule
from mtjudge.analysis.gate.rules import Decision, Limit, Paired, decide, worst
from mtjudge.analysis.selection import Basis
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import Definition, Question
from mtjudge.config.versions import Version
from mtjudge.display import counted, coverage
from mtjudge.errors import some
from mtjudge.store.reader import Reader

Stored = Version[Definition]


class JudgeRules(NamedTuple):
    questions: int
    """How many of the sweep's questions are for this judge."""
    limit: Limit
    min_score: float | None
    pass_mark: float | None
    must_pass: Sequence[int]
    """The keys of the questions on which every grade must reach `pass_mark`."""
    warnings: Sequence[str]


class Held(NamedTuple):
    """A model, and the results that it is held against."""

    new: Stored
    old: Stored | None
    how_to_accept: str | None
    """The command that accepts it. Where the standard is a base, there is none."""


@dataclass(frozen=True)
class Inspection:
    reader: Reader
    run: int
    bench: Stored
    questions: Mapping[int, Question]
    basis: Basis
    judges: Sequence[tuple[Stored, JudgeRules]]
    per_category: bool
    allow_missing: float
    base_run: int | None

    def comparison(self, judge: Stored, old: Stored, new: Stored) -> Comparison:
        keys = list(self.questions)
        return Comparison(self.reader, self.bench, judge, old, new, self.basis, keys).most_telling()

    def has_met_enough(self, old: Stored, new: Stored, keys: Collection[int]) -> bool:
        """Say whether stored matches compare the two on all these questions, so none is played."""
        if self.basis == "grades":
            return False
        turns = sum(len(self.questions[key].asked_turns) for key in keys)
        return all(self.comparison(j, old, new).overall["turns"] >= turns for j, _ in self.judges)

    def findings(self, held: Held) -> Iterator[Finding]:
        new, old, _ = held
        compared = {
            judge.id: each
            for judge, _ in self.judges
            if old and old.id != new.id
            if (each := self.comparison(judge, old, new)).overall["questions"]
        }
        paired = [self._paired(compared[j.id], own) for j, own in self.judges if j.id in compared]
        decisions = dict(zip(compared, decide(paired, self.per_category), strict=True))
        for judge, own in self.judges:
            yield self._finding(held, judge, own, compared.get(judge.id), decisions.get(judge.id))

    def _paired(self, comparison: Comparison, rules: JudgeRules) -> Paired:
        categories = [row for row in comparison.differences("category") if row["questions"]]
        own = self._score(comparison.judge, comparison.new)
        samples, noise = own.get("samples") or 1, own.get("noise")
        largest = span_of(self.bench, comparison.judge, comparison.basis)
        return Paired(rules.limit, comparison.overall, categories, samples, noise, largest)

    def _finding(
        self,
        held: Held,
        judge: Stored,
        own: JudgeRules,
        comparison: Comparison | None,
        decision: Decision | None,
    ) -> Finding:
        score, lack = self._score(judge, held.new), self._lack(self.run, judge.id, held.new)
        # A tournament plays only a few of the questions that a model was asked.
        asked = (score.get("questions") or 0) if self.basis == "grades" else own.questions
        rules = list(decision.rules) if decision else []
        # Nothing that is missing excuses a sure drop.
        is_sure_drop = bool(rules) and rules[0].outcome == "fail"
        doubt: tuple[Outcome, str] | None = (
            ("missing results", lack) if lack else self._doubt(held, judge, comparison, asked)
        )
        if doubt and not is_sure_drop:
            rules[:1] = [Rule("max_drop", *doubt)]
            if doubt[0] == "not measured" and all(rule.outcome == "pass" for rule in rules[1:]):
                # Answers that are held against themselves give a difference that means nothing.
                rules, comparison, decision = rules[:1], None, None
        if own.min_score is not None:
            rules.append(_min_score(score, own.min_score, is_whole=not lack))
        if own.must_pass:
            rules.append(self._must_pass(judge, held.new, own))
        warnings = [*own.warnings, *([doubt[1]] if doubt and is_sure_drop else [])]
        if comparison:
            warnings += comparison.warnings()
            left_out = asked - comparison.overall["questions"]
            if left_out > 0 and not doubt:
                warnings.append(
                    f"Not compared: {counted(left_out, 'question')} that one side lacks."
                )
        return Finding(
            model=held.new.label,
            judge=judge.label,
            against=_label_of_old(held.old) if held.old else None,
            outcome=_outcome(rules),
            rules=rules,
            basis=comparison.basis if comparison else self.basis,
            score=score.get("score"),
            overall=decision.overall if decision else None,
            categories=decision.categories if decision else (),
            regressions=list(self._regressions(comparison)) if comparison else (),
            changes=comparison.changes() if comparison else (),
            warnings=warnings,
        )

    def _doubt(
        self, held: Held, judge: Stored, comparison: Comparison | None, asked: int
    ) -> tuple[Outcome, str] | None:
        """Return why the differences cannot stand for the model, if they cannot."""
        new, old, how_to_accept = held
        remedy = f" To make these results the standard: {how_to_accept}" if how_to_accept else ""
        if not old:
            if how_to_accept:
                return "nothing accepted", f"Nothing is accepted for {new.label} yet.{remedy}"
            return "inconclusive", f"The base has no model to hold {new.label} against."
        if old.id == new.id:
            return _not_measured("Both sides are the same results, so nothing was compared.", asked)
        if lack := self._lack_of_old(judge, old, new, comparison):
            return "missing results", lack + remedy
        shared = comparison.overall["questions"] if comparison else 0
        if not shared or shared < USUAL_COVERAGE * asked:
            # If this were inconclusive, rewording the questions would clear an alarm for good.
            return "nothing accepted" if how_to_accept else "inconclusive", (
                f"{_label_of_old(old)} has results for only {coverage(shared, asked)} questions, "
                f"and the rest were not compared.{remedy}"
            )
        if (old.name, old.number, old.measurement) == (new.name, new.number, new.measurement):
            said = (
                "Both sides are one measurement, which only --fresh LABEL or 'refresh' asks again. "
                "So they hold the same answers, but for any that were added."
            )
            return _not_measured(said, asked)
        return None

    def _lack(self, run: int, judge: int, model: Stored) -> str | None:
        """Say what a run lacks of one model's results, if that is more than the sweep allows."""
        for row in self._tallies:
            is_own = (row["run_id"], row["judge_id"], row["model_id"]) == (run, judge, model.id)
            if is_own and (row["wanted"] - row["ok"]) / row["wanted"] > self.allow_missing:
                return (
                    f"{model.label} has only {coverage(row['ok'], row['wanted'])} {row['kind']}. "
                    f"`mtjudge status --run {run}` says why, and how to get the rest."
                )
        return None

    def _lack_of_old(
        self, judge: Stored, old: Stored, new: Stored, comparison: Comparison | None
    ) -> str | None:
        if self.base_run and (lack := self._lack(self.base_run, 0, old)):
            return lack
        ids = {"bench": self.bench.id, "judge": judge.id, "old": old.id, "new": new.id}
        basis = comparison.basis if comparison else self.basis
        [(answered, paired)] = self.reader.rows(
            "gate.old_turns", **ids, basis=basis, questions=list(self.questions)
        )
        if answered and (answered - paired) / answered > self.allow_missing:
            return (
                f"{judge.label} has judged only {coverage(paired, answered)} answers of "
                f"{_label_of_old(old)}. The view `failures` says why."
            )
        return None

    def _must_pass(self, judge: Stored, model: Stored, own: JudgeRules) -> Rule:
        ids = {"run": self.run, "judge": judge.id, "model": model.id}
        passed = dict(
            self.reader.rows("gate.must_pass", **ids, questions=own.must_pass, mark=own.pass_mark)
        )

        def rows_that(state: bool | None) -> str:
            found = [self.questions[key].id for key in own.must_pass if passed.get(key) is state]
            return f"{len(found):,} of {rows}: {some(found)}" if found else ""

        rows, mark = counted(len(own.must_pass), "row"), f"the pass mark of {own.pass_mark:g}"
        if failed := rows_that(False):
            return Rule("must_pass", "fail", f"A grade is under {mark} in {failed}.")
        if ungraded := rows_that(None):
            return Rule("must_pass", "missing results", f"A grade is missing in {ungraded}.")
        return Rule("must_pass", "pass", f"Every grade in {rows} reaches {mark}.")

    def _regressions(self, comparison: Comparison) -> Iterator[Regression]:
        if not (rows := comparison.regressions()):
            return
        keys = {question.id: key for key, question in self.questions.items()}
        own = [keys[row["question_id"]] for row in rows]
        texts = {
            (key, turn, model): (answer or "", reason or "")
            for key, turn, model, answer, reason in self.reader.rows(
                "gate.texts", **comparison.ids | {"questions": own}
            )
        }
        for key, row in zip(own, rows, strict=True):
            turn = row["turn"]
            old_answer, _ = texts.get((key, turn, comparison.old.id), ("", ""))
            new_answer, reason = texts.get((key, turn, comparison.new.id), ("", ""))
            asked = self.questions[key].turns[turn - 1]
            yield Regression(
                **row, question=asked, old_answer=old_answer, new_answer=new_answer, reason=reason
            )

    def _score(self, judge: Stored, model: Stored) -> Row:
        return self._scores.get((judge.id, model.id), {})

    @cached_property
    def _scores(self) -> dict[tuple[int, int], Row]:
        query = "gate.scores" if self.basis == "grades" else "gate.win_rates"
        rows = self.reader.dicts(query, run=self.run, bench=self.bench.id)
        return {(row["judge_id"], row["model_id"]): row for row in rows}

    @cached_property
    def _tallies(self) -> list[Row]:
        runs = filter(None, (self.run, self.base_run))
        return [row for run in runs for row in self.reader.dicts("gate.tallies", run=run)]


def _not_measured(said: str, asked: int) -> tuple[Outcome, str]:
    if (short := FEWEST_QUESTIONS - asked) > 0:
        more = f"They rest on {counted(asked, 'question')}, and a pass takes {short} more."
        return "inconclusive", f"{said} {more}"
    return "not measured", said


def _min_score(own: Row, least: float, is_whole: bool) -> Rule:
    if not is_whole or (score := own.get("score")) is None:
        return Rule("min_score", "missing results", "With results missing, the score is not known.")
    said = f"The score of {score:.3f}, on {counted(own['questions'], 'question')},"
    if score < least - 1e-9:
        return Rule("min_score", "fail", f"{said} is under {least:g}.")
    return Rule("min_score", "pass", f"{said} reaches {least:g}.")


def _outcome(rules: Sequence[Rule]) -> Outcome:
    """A model that was not measured has not passed, whatever other rules it meets."""
    found = worst(rule.outcome for rule in rules)
    return rules[0].outcome if found == "pass" else found


def _label_of_old(old: Stored) -> str:
    """The bare name would read as the new side."""
    return old.lasting_label if old.is_earlier else f"{old.name}@v{old.number}"
