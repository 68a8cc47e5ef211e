"""The leaderboard: scores and win rates from the views, with ratings beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow

from mtjudge.analysis.length_controlled import LC_COLUMNS, LC_WIN_RATE, lc_notes, with_rates
from mtjudge.analysis.missing_results import missing_not_at_random
from mtjudge.analysis.passing import PASS_COLUMNS, add_passes
from mtjudge.analysis.ratings.ranks import COLUMNS, SCORE_RANKS, rank
from mtjudge.analysis.selection import Selection, find_models, select
from mtjudge.analysis.significance import Row
from mtjudge.analysis.structflow import with_checklist_figures
from mtjudge.analysis.warnings import (
    ONE_ORDER,
    hidden_versions,
    partial_bench,
    warnings,
    without_tools,
)
from mtjudge.api.reading.status import find_run
from mtjudge.benches.bench import headline_of
from mtjudge.config.definitions import BenchDefinition, Definition, JudgeDefinition
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, suggest
from mtjudge.judging.overrides import replaces_prompts
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader, reading
from mtjudge.store.records import Rater
from mtjudge.store.unlocked import repeated_if_changed

GROUPINGS = "category", "turn", "tag", "ability", "day", "question.KEY", "meta.KEY"

_COUNTS = {"grades": ("graded", "expected"), "matches": ("matches", "matches_expected")}
REMARKS = {
    "questions_left_out": pyarrow.int64(),
    **dict.fromkeys(("warnings", "notes"), pyarrow.list_(pyarrow.string())),
}
_FILTERED = (
    "Win rates and ratings still count the matches against models that are not shown. "
    "Ranks are among those shown."
)
_SAMPLES = {"samples": pyarrow.int64(), "noise": pyarrow.float64()}
_TURN = pyarrow.int32()
_TURN_SCORES, _TURN_CHANGES = ["turn1", "turn2"], ["change", "change_low", "change_high", "paired"]


@dataclass(frozen=True)
class Options:
    """The arguments of `Database.results`."""

    by: str | None = None
    bench: str | None = None
    judge: str | None = None
    run: int | None = None
    all_versions: bool = False
    style_control: bool = False
    without_wrong_references: bool = False
    models: Sequence[str] = ()
    against: str | None = None
    top: int | None = None
    worst: int | None = None

    def __post_init__(self) -> None:
        if self.by is not None and self.grouping + ".KEY" * bool(self.key) not in GROUPINGS:
            known = (each.replace("KEY", self.key or "KEY") for each in GROUPINGS)
            raise InputError(f"cannot group by '{self.by}'. {suggest(self.by, known)}")
        if self.by and (self.style_control or self.without_wrong_references):
            raise InputError("--by does not go with --style-control or --without-wrong-references.")
        if self.against is not None and (self.by or self.style_control):
            raise InputError("--against does not go with --by or --style-control.")
        if self.top is not None and self.against is None:
            raise InputError("--top goes with --against. To narrow another table, use -m.")
        if self.top is not None and self.top < 1:
            raise InputError("--top is a number of rows. Give 1 or more.")
        if self.worst is not None and (self.by or self.against or self.style_control):
            raise InputError("--worst does not go with --by, --against or --style-control.")
        if self.worst is not None and self.worst < 1:
            raise InputError("--worst is a number of grades. Give 1 or more.")

    @property
    def grouping(self) -> str:
        """`by` without its key."""
        return (self.by or "").removesuffix(f".{self.key}" if self.key else "")

    @property
    def key(self) -> str:
        return (self.by or "").partition(".")[2]

    @property
    def slice(self) -> str:
        if not self.by or self.key or self.by == "day":
            return self.questions
        # MT-Bench-101 tags each dialogue with its ability.
        return "tag" if self.by == "ability" else self.by

    @property
    def questions(self) -> str:
        """The slice that holds all the questions that count."""
        return "sound" if self.without_wrong_references else "all"


class Board(NamedTuple):
    """What one judge, or one group of voters, says of one bench."""

    rows: list[Row]
    rater: Rater | None
    """This is None where there is nothing to rate."""
    shown: Selection
    rated: Selection
    """It has the models that the options filter out too, since ratings rest on their matches."""


def leaderboard(reader: Reader, options: Options) -> pyarrow.Table:
    """Return a board for each bench and judge, or group of voters, in one table."""
    versions = reader.versions()
    boards, schema = find_boards(reader, versions, options)
    for board in () if options.by else boards:
        rank(reader, board.rater, board.rows, board.rated)
        for line, rows in warnings(reader, versions, board.rows, board.shown):
            for row in rows:
                row["warnings"].append(line)
    for shown, rows in (benches := by_bench(boards)):
        add_passes(reader, versions, rows, shown, options.slice)
    rows, by = [row for _, own in benches for row in own], options.by
    if by == "turn":
        return as_table([row | {by: int(row["part"])} for row in rows], schema, turn=_TURN)
    if by:
        return as_table([row | {by: row["part"]} for row in rows], schema, **{by: pyarrow.string()})
    return with_checklist_figures(reader, versions, as_table(rows, schema))


def by_bench(boards: Sequence[Board]) -> list[tuple[Selection, list[Row]]]:
    """Return what each bench's boards cover, and all their rows."""
    found: dict[str, tuple[Selection, list[Row]]] = {}
    for board in boards:
        found.setdefault(board.rows[0]["bench"], (board.rated, []))[1].extend(board.rows)
    return [found[label] for label in sorted(found)]


def find_boards(
    reader: Reader, versions: Versions, options: Options
) -> tuple[list[Board], pyarrow.Schema]:
    """Return the boards with their remarks, not yet ranked, and the columns of a judge's."""
    voters = [
        Rater(bench, NOBODY, group, options.style_control)
        for bench, group in reader.rows("ratings.voter_groups")
    ]
    name = options.judge
    of_voters = name in {rater.voter_group for rater in voters} and not any(
        version.label == name for version in versions.named("judge", name or "")
    )
    named_judge = versions.find("judge", name).id if name and not of_voters else None
    run = 0 if options.run is None else find_run(reader, options.run) or 0
    base = NOBODY if options.against is None else versions.find("model", options.against).id
    models = None
    if options.models:
        models = [
            base,
            *(m.id for m in find_models(reader, options.models, run, options.all_versions)),
        ]
    [(has_grades, has_verdicts, has_samples)] = reader.rows("leaderboard.kinds", run=run)
    chosen = {
        "run": run,
        "all_versions": options.all_versions,
        "bench": versions.find("bench", options.bench).id if options.bench else None,
        "judge": NOBODY if of_voters else named_judge,
        "base": base,
        "models": models,
    }
    table = reader.table(
        "leaderboard.judged",
        has_grades=has_grades,
        has_verdicts=has_verdicts,
        has_samples=has_samples,
        slice=options.slice,
        pool="all" if run or options.all_versions or base else "current",
        abilities=options.by == "ability",
        **chosen,
    )
    judged = table.to_pylist()
    # The fit takes long to plan, so it is read only where it is some bench's headline.
    stored = (version.definition for version in versions.by_id.values())
    headlines = {headline_of(each) for each in stored if isinstance(each, BenchDefinition)}
    if has_verdicts and LC_WIN_RATE in headlines and not (options.by or base):
        rates = list(reader.dicts("alpaca_eval.rates", **chosen))
        judged = with_rates(judged, rates, table.column_names)
    found: list[tuple[Rater | None, list[Row]]] = []
    for (bench, judge), group in groupby(judged, itemgetter("bench_id", "judge_id")):
        method = method_of(reader, versions.by_id[bench], versions.by_id[judge])._asdict()
        rows = [row | method | {"source": "judge"} for row in group]
        has_matches = any(row["matches"] for row in rows)
        found.append(
            (Rater(bench, judge, "", options.style_control) if has_matches else None, rows)
        )
    for rater in voters:
        if voted := _voted(reader, versions, options, rater, models):
            found.append((rater, [dict.fromkeys(table.column_names) | row for row in voted]))
    selection, boards = cache(partial(select, reader)), []
    for rated_by, rows in found:
        shown = _add_remarks(reader, versions, options, rows, selection, named_judge)
        boards.append(Board(rows, rated_by, shown, selection(shown.bench, run, options.questions)))
    return boards, table.schema


@repeated_if_changed
def closing_leaderboard(db: Path, run: int) -> pyarrow.Table:
    """Return a run's boards, in no more memory than the run itself took."""
    with reading(db) as reader:
        return reader.sparing_memory(lambda: leaderboard(reader, Options(run=run)))


def _voted(
    reader: Reader, versions: Versions, options: Options, rater: Rater, models: list[int] | None
) -> list[Row]:
    """Return the rows of a group of voters, if the options ask for them."""
    bench, every = versions.by_id[rater.bench_id], options.all_versions
    is_shown = bench.is_known_as(options.bench) if options.bench else bench.is_current or every
    is_asked_for = options.judge in (None, rater.voter_group) and options.run is None
    if not (is_shown and is_asked_for) or options.by == "ability":
        return []
    ids = rater._asdict() | {"slice": options.slice, "all_versions": every, "models": models}
    return list(reader.dicts("leaderboard.voted", **ids))


def _add_remarks(
    reader: Reader,
    versions: Versions,
    options: Options,
    board: list[Row],
    selection: Callable[[int, int, str], Selection],
    named_judge: int | None,
) -> Selection:
    """Give every row the remarks on its whole board, and return what the board shows."""
    bench, judge, run = board[0]["bench_id"], board[0]["judge_id"], options.run or 0
    models = list({row["model_id"] for row in board})
    shown = selection(bench, run, options.questions)._replace(models=models)
    left_out = len(selection(bench, run, "all").questions) - len(shown.questions)
    # A win rate also rests on the opponents that are filtered out, so the remarks cover those.
    has_unseen_opponents = bool(options.models) and any(row["matches"] for row in board)
    covered = selection(bench, run, options.questions) if has_unseen_opponents else shown
    lines = [
        line
        for basis, (have, wanted) in _COUNTS.items()
        if any(row[wanted] and row[have] < row[wanted] for row in board)
        for line in missing_not_at_random(reader, covered, judge, basis)
    ]
    size = len(selection(bench, 0, options.questions).questions)
    notes = [*lc_notes(board), *partial_bench(reader, versions, covered, judge, size)]
    notes += [ONE_ORDER] * any(row["orders"] == "one" for row in board)
    definition = versions.by_id[bench].definition
    assert isinstance(definition, BenchDefinition)
    notes += without_tools(definition.defaults, (versions.by_id[id_] for id_ in models))
    if has_unseen_opponents and not (options.against or options.key or options.by == "day"):
        notes.append(_FILTERED)
    if not options.all_versions and not run:
        notes += hidden_versions(reader, bench, named_judge)
    for row in board:
        row |= {"questions_left_out": left_out, "warnings": [*lines], "notes": notes}
    return shown


def as_table(rows: list[Row], judged: pyarrow.Schema, **by: pyarrow.DataType) -> pyarrow.Table:
    """Keep the columns that go with a grouping. `by` has those that name a row's group."""
    hidden = ["part", "section", "bench_id", "judge_id", "model_id", "orders", *_SAMPLES]
    hidden += (_TURN_SCORES if by else []) + (_TURN_CHANGES if "turn" not in by else [])
    fields = [field for field in judged if field.name not in hidden]
    fields[3:3] = by.items()
    added = dict.fromkeys((*_Method._fields, "source"), pyarrow.string())
    added |= (REMARKS if by else COLUMNS | REMARKS | SCORE_RANKS) | _SAMPLES | PASS_COLUMNS
    added |= ({} if by else LC_COLUMNS) | {"orders": pyarrow.string()}
    return pyarrow.Table.from_pylist(rows, pyarrow.schema([*fields, *added.items()]))


class _Method(NamedTuple):
    """The columns that say how a judge's figures were made."""

    headline: str
    rubric: str | None = None
    caveat: str | None = None


def method_of(reader: Reader, bench: Version[Definition], judge: Version[Definition]) -> _Method:
    assert isinstance(bench.definition, BenchDefinition)
    defaults, headline = bench.definition.defaults, headline_of(bench.definition)
    if not isinstance(judge.definition, JudgeDefinition):
        return _Method(headline)
    if judge.definition.rubric or not defaults.caveat:
        return _Method(headline, judge.definition.rubric)
    replaced = judge.definition.prompts and replaces_prompts(
        defaults, judge.definition, reader.questions(bench.id).values()
    )
    return _Method(headline, caveat=None if replaced else defaults.caveat)
