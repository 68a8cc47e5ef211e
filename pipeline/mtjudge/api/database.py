"""`Database`, which reads, imports and exports results. It makes no calls."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import pyarrow

from mtjudge.analysis.comparison import USUAL_COVERAGE, Gate, find_comparison
from mtjudge.analysis.ratings.rated_comparison import by_ratings_if_sparse
from mtjudge.analysis.selection import Basis
from mtjudge.api.reading.across import across_benches
from mtjudge.api.reading.audits import Audit, audit
from mtjudge.api.reading.corrected import corrected_win_rates
from mtjudge.api.reading.history import score_history
from mtjudge.api.reading.leaderboard import Options
from mtjudge.api.reading.results import results
from mtjudge.api.reading.status import status
from mtjudge.api.reading.transcript import transcript
from mtjudge.api.rows import Rows
from mtjudge.config.sweep import Sweep
from mtjudge.display import JUDGE_MARGIN
from mtjudge.errors import InputError
from mtjudge.store.connections import database_path, write_snapshot
from mtjudge.store.liveness import reading_with_liveness
from mtjudge.store.reader import reading
from mtjudge.store.unlocked import repeated_if_changed
from mtjudge.store.user_sql import run_user_sql


def connect(path: str | os.PathLike[str] | None = None) -> "Database":
    """Return the database at `path`, else at MTJUDGE_DB, else `results.duckdb`."""
    return Database(path)


class Database:
    """A results database. Each method opens the file and closes it, so this blocks no run."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = database_path(path).absolute()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"Database({str(self.path)!r})"

    @repeated_if_changed
    def results(
        self,
        by: str | None = None,
        *,
        bench: str | None = None,
        judge: str | None = None,
        run: int | None = None,
        all_versions: bool = False,
        style_control: bool = False,
        without_wrong_references: bool = False,
        models: str | Sequence[str] = (),
        against: str | None = None,
        top: int | None = None,
        worst: int | None = None,
        history: bool = False,
        across: bool = False,
        corrected: bool = False,
    ) -> Rows:
        """Return the leaderboard of current versions, or of one run's models, best first.

        `by` is "category", "turn", "tag", "ability", "day", "question.KEY" or "meta.KEY". `models`
        has glob patterns. With `against`, each row is a model less that one, and `top` keeps the
        first rows. With `worst`, the rows are that many of each judge's lowest grades. With
        `history`, they are the scores of each model's measurements, oldest first. With `across`,
        each is a model, with columns for the headline figure of every bench. With `corrected`,
        each is a win rate that random votes have corrected.
        """
        flags = all_versions, style_control, without_wrong_references
        asked = Options(by, bench, judge, run, *flags, _listed(models), against, top, worst)
        if corrected:
            with reading(self.path) as reader:
                return Rows(corrected_win_rates(reader, asked, history or across))
        if across:
            return Rows(across_benches(self.path, asked, history).table())
        with reading(self.path) as reader:
            return Rows((score_history if history else results)(reader, asked))

    @repeated_if_changed
    def compare(
        self,
        old: str,
        new: str,
        *,
        by: Literal["category", "turn"] = "category",
        max_drop: float | None = None,
        per_category: bool = False,
        min_coverage: float = USUAL_COVERAGE,
        on: Basis | None = None,
        bench: str | None = None,
        judge: str | None = None,
    ) -> Rows:
        """Return new less old, paired by question. The first row is overall; its `gate` decides."""
        if per_category and max_drop is None:
            raise InputError("--per-category is a gate. Add --max-drop.")
        gate = None if max_drop is None else Gate(max_drop, per_category, min_coverage)
        with reading(self.path) as reader:
            found = find_comparison(reader, old, new, bench, judge, on)
            # A rating has no parts to split by.
            is_split = by != "category" or (gate and gate.per_category)
            return Rows((found if is_split else by_ratings_if_sparse(found)).table(by, gate))

    @repeated_if_changed
    def diff_judges(
        self, old: str, new: str, *, on: Basis | None = None, bench: str | None = None
    ) -> Rows:
        """Return each model's shift from one judge to another, and how far the two agree."""
        from mtjudge.analysis.judges.diff import diff_judges

        with reading(self.path) as reader:
            return Rows(diff_judges(reader, old, new, bench, on))

    @repeated_if_changed
    def compare_judges(
        self,
        *judges: str | Sequence[str],
        against: str | Sequence[str] = (),
        margin: float = JUDGE_MARGIN,
        on: Basis | None = None,
        bench: str | None = None,
    ) -> Rows:
        """Return a row for each judge. `approved` says whether it is as good as the first."""
        from mtjudge.api.reading.judge_comparison import compare_judges

        names = [name for each in judges for name in _listed(each)]
        with reading(self.path) as reader:
            return Rows(compare_judges(reader, names, _listed(against), margin, on, bench))

    @repeated_if_changed
    def audit(
        self,
        kind: Audit,
        *,
        bench: str | None = None,
        judge: str | Sequence[str] = (),
        by_gap: bool = False,
    ) -> Rows:
        """Measure bias or agreement from stored results. `judge` may name groups of voters."""
        with reading(self.path) as reader:
            return Rows(audit(reader, kind, bench, _listed(judge), by_gap))

    @repeated_if_changed
    def status(self, *, run: int | None = None) -> Rows:
        """Return each model's and judge's progress, cost and failures, in the last run or `run`."""
        with reading_with_liveness(self.path) as (reader, alive):
            return Rows(status(reader, run, alive))

    @repeated_if_changed
    def show(
        self,
        question_id: str | int,
        model: str,
        opponent: str | None = None,
        *,
        bench: str | None = None,
        judge: str | None = None,
        sample: int | None = None,
    ) -> Rows:
        """Return the answers to a question, then their grades or, with `opponent`, verdicts."""
        with reading(self.path) as reader:
            return Rows(transcript(reader, str(question_id), model, opponent, bench, judge, sample))

    def sql(
        self, query: str, parameters: Sequence[object] | Mapping[str, object] | None = None
    ) -> Rows:
        """Run a query. It can neither write nor read any other file."""
        return Rows(run_user_sql(self.path, query, parameters))

    @repeated_if_changed
    def report(
        self,
        file: str | os.PathLike[str] = "report.html",
        *,
        run: int | None = None,
        models: str | Sequence[str] = (),
        meta: str | Sequence[str] = (),
    ) -> Path:
        """Write one HTML file that works offline, and return its path.

        With `run`, or glob patterns in `models`, the file holds nothing of any other model.
        `meta` admits keys of the models' meta, besides a matrix's, and columns of the questions.
        """
        from mtjudge.api.reporting.figures import figures, write_narrowed_report
        from mtjudge.report.admitted import check_admitted
        from mtjudge.report.page import check_target, write_report

        check_target(target := Path(file).expanduser().absolute(), self.path)
        with reading_with_liveness(self.path) as (reader, alive):
            check_admitted(reader, keys := _listed(meta))
            if run is None and not models:
                write_report(reader, figures(reader, alive, keys), target)
            else:
                write_narrowed_report(reader, alive, self.path, run, _listed(models), target, keys)
        return target

    @repeated_if_changed
    def verify(self) -> Rows:
        """Read every score and verdict again from the judge's stored text. It changes nothing.

        `outcome` is "differs", "same" or "unchecked". Each result that differs has a row of its
        own, and the other rows count theirs in `results`.
        """
        from mtjudge.api.verifying import verify

        with reading(self.path) as reader:
            return Rows(verify(reader))

    def snapshot(self, file: str | os.PathLike[str]) -> None:
        """Write a consistent copy for other tools, which cannot open the file during a run."""
        write_snapshot(self.path, Path(file))

    def accept(
        self,
        model: str,
        *,
        bench: str | None = None,
        note: str | None = None,
        by: str | None = None,
    ) -> Rows:
        """Pin a model's results as those that `gate` holds it against. Return a row per bench."""
        from mtjudge.api.accepting import accept

        return Rows(accept(self.path, model, bench, note, by))

    def rename(self, old: str, new: str, *, kind: Literal["model", "judge"] | None = None) -> Rows:
        """Rename a model or judge. A sweep under the new name pays for nothing again."""
        from mtjudge.api import housekeeping

        return Rows(housekeeping.rename(self.path, old, new, kind))

    def hide(
        self, name: str, *, undo: bool = False, kind: Literal["model", "judge"] | None = None
    ) -> Rows:
        """Leave a model or judge out of every table, rating and report. Its spend stays."""
        from mtjudge.api import housekeeping

        return Rows(housekeeping.hide(self.path, name, undo, kind))

    def reprice(self, sweep: Sweep | str | os.PathLike[str]) -> Rows:
        """Cost the stored calls again at a sweep's prices. Return the old and the new totals."""
        from mtjudge.api import housekeeping

        return Rows(housekeeping.reprice(self.path, sweep))

    def merge(
        self,
        *others: str | os.PathLike[str],
        rename: Mapping[str, str] | None = None,
        as_versions: bool = False,
    ) -> Rows:
        """Take in other databases. `rename` or `as_versions` settles a name that differs."""
        from mtjudge.api import housekeeping

        return Rows(housekeeping.merge(self.path, others, rename or {}, as_versions))

    def import_files(
        self,
        *paths: str | os.PathLike[str],
        bench: str | os.PathLike[str] | None = None,
        scale: tuple[float, float] | str | None = None,
        quiet: bool = False,
        model: str | None = None,
        random_votes: bool = False,
    ) -> Rows:
        """Import answers, judgments and votes from files or folders. Return a row for each file.

        `model` names the model of a sheet of answers. `random_votes` declares that the votes were
        drawn at random from all the matches, so that they may correct win rates.
        """
        from mtjudge.api import exchange, progress

        shown = progress.Progress(quiet)
        return Rows(
            exchange.import_files(self.path, paths, bench, scale, shown, model, random_votes)
        )

    def ballots(
        self,
        file: str | os.PathLike[str],
        *,
        n: int = 200,
        bench: str | None = None,
        judge: str | None = None,
    ) -> Rows:
        """Write a blind, random sheet for people to vote on. `import_files` takes it back."""
        from mtjudge.api.ballots import write_ballots

        return Rows(write_ballots(self.path, Path(file).expanduser(), n, bench, judge))

    @repeated_if_changed
    def export(
        self,
        folder: str | os.PathLike[str],
        format: str = "fastchat",
        *,
        bench: str | None = None,
        overwrite: bool = False,
    ) -> Rows:
        """Write the results in another tool's format, or as Parquet. Return a row for each file."""
        from mtjudge.interop.exporter import export

        with reading(self.path) as reader:
            written = export(reader, Path(folder).expanduser(), format, bench, overwrite)
        return Rows(pyarrow.table({"file": [*map(str, written)], "rows": [*written.values()]}))


def _listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else list(names or ())
