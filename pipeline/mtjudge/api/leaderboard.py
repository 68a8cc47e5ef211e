"""The leaderboard: scores and win rates from the views, with ratings beside them."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple, get_args

import pyarrow

from mtjudge.analysis.missing_results import gaps_not_at_random
from mtjudge.analysis.omissions import hidden_versions, questions_asked
from mtjudge.analysis.ratings import Ratings
from mtjudge.analysis.selection import select
from mtjudge.analysis.significance import Row
from mtjudge.analysis.standings import COLUMNS, complete
from mtjudge.config.definitions import BenchDefinition, Definition, JudgeDefinition
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, suggest
from mtjudge.judging.overrides import replaces_prompts
from mtjudge.store.keys import NOBODY
from mtjudge.store.reader import Reader
from mtjudge.store.records import Rater

By = Literal["category", "turn", "tag", "ability"]

_COUNTS = {"grade": ("graded", "expected"), "match": ("matches", "matches_expected")}
_REMARKS = {
    "questions_left_out": pyarrow.int64(),
    **dict.fromkeys(("warnings", "notes"), pyarrow.list_(pyarrow.string())),
}
_QUERY = """
with graded as (from _store.score_stats where slice = '{slice}' and run_id = $run and wanted > 0),
played as (
    from _store.win_stats
    where slice = '{slice}' and pool = '{pool}' and pool_id = $run and run_id = $run
        and (wanted > 0 or slice = 'all')
),
turns as (from _store.turn_stats where run_id = $run),
shown as (
    select bench_id, judge_id, model_id
    from _store.run_lineups join _store.runs using (run_id)
    where run_id = $run
    union
    select bench_id, judge_id, model_id
    from _store.lineups
    where $run = 0 and ($all_versions or list_has_all(
        (select list(id) from _store.labels where is_current or id in ($bench, $judge)),
        [bench_id, judge_id, model_id]
    ))
),
board as (
    select
        bench, judge, model, part, score, graded.se, graded.ci_low, graded.ci_high,
        graded.graded, graded.wanted as expected, truncated, graded.questions, scale_min, scale_max,
        win_rate, played.ci_low as win_rate_low, played.ci_high as win_rate_high,
        wins, losses, ties, opponents, matches, played.wanted as matches_expected,
        weighted_win_rate, weighted_low, weighted_high, bench_id, judge_id, model_id
    from graded
    full join played using (bench_id, judge_id, model_id, part, bench, judge, model)
    join (select bench_id, by_worst_turn from _store.methods) using (bench_id)
    semi join shown using (bench_id, judge_id, model_id)
    where ($bench is null or bench_id = $bench) and ($judge is null or judge_id = $judge)
        and (by_worst_turn or not $abilities)
)
{finish}
"""
_FINISH: dict[str | None, str] = {
    None: """
        select board.* exclude (part), turn1, turn2
        from board
        left join (
            select
                bench_id, judge_id, model_id,
                max(score) filter (where part = '1') as turn1,
                max(score) filter (where part = '2') as turn2
            from turns
            where '{slice}' = 'all'
            group by all
        ) using (bench_id, judge_id, model_id)
        order by bench, judge, board.score desc nulls last, win_rate desc nulls last, model""",
    **{
        name: f"""
        select bench, judge, model, part as {name}, * exclude (bench, judge, model, part)
        from board
        order by bench, judge, {name}, score desc nulls last, win_rate desc nulls last, model"""
        for name in ("category", "tag", "ability")
    },
    "turn": """
        select
            bench, judge, model, part::int as turn, board.* exclude (bench, judge, model, part),
            change, change_low, change_high, paired
        from board
        left join turns using (bench_id, judge_id, model_id, bench, judge, model, part)
        order by
            bench, judge,
            avg(board.score) over (partition by bench, judge, model) desc nulls last,
            avg(win_rate) over (partition by bench, judge, model) desc nulls last,
            model, part::int""",
}


@dataclass(frozen=True)
class View:
    """What `results` is asked for."""

    by: By | None = None
    bench: str | None = None
    judge: str | None = None
    run: int | None = None
    all_versions: bool = False
    style_control: bool = False
    without_wrong_references: bool = False

    def __post_init__(self) -> None:
        if self.by not in _FINISH:
            raise InputError(f"cannot group by '{self.by}'. {suggest(str(self.by), get_args(By))}")
        if self.by and (self.style_control or self.without_wrong_references):
            raise InputError("--by does not go with --style-control or --without-wrong-references.")

    @property
    def slice(self) -> str:
        # MT-Bench-101 tags each dialogue with its ability.
        cut = "tag" if self.by == "ability" else self.by
        return cut or ("sound" if self.without_wrong_references else "all")


def leaderboard(reader: Reader, view: View, ratings: Ratings) -> pyarrow.Table:
    versions = reader.versions()
    every_bench = [id_ for id_, version in versions.by_id.items() if version.kind == "bench"]
    raters = {r[:3]: r for r in ratings.raters(every_bench, view.style_control)}
    of_voters = view.judge in {group for *_, group in raters} and not any(
        version.label == view.judge for version in versions.named("judge", view.judge or "")
    )
    judge_id = versions.find("judge", view.judge).id if view.judge and not of_voters else None
    pool = "run" if view.run else "all" if view.all_versions else "current"
    table = reader.sql_table(
        _QUERY.format(
            slice=view.slice, pool=pool, finish=_FINISH[view.by].format(slice=view.slice)
        ),
        {
            "run": view.run or 0,
            "all_versions": view.all_versions,
            "abilities": view.by == "ability",
            "bench": versions.find("bench", view.bench).id if view.bench else None,
            "judge": NOBODY if of_voters else judge_id,
        },
    )
    boards: list[tuple[Rater | None, list[Row]]] = []
    for (bench, judge), group in groupby(table.to_pylist(), itemgetter("bench_id", "judge_id")):
        method = _method(reader, versions.by_id[bench], versions.by_id[judge])._asdict()
        board = [row | method | {"source": "judge"} for row in group]
        boards.append((raters.get((bench, judge, "")), board))
    blank = dict.fromkeys(table.column_names)
    for voters in raters.values():
        if _shows_votes(view, versions, voters) and (voted := _voted(reader, view, voters)):
            boards.append((voters, [blank | row for row in voted]))
    for rater, board in boards:
        _annotate(reader, view, board, judge_id)
        if not view.by:
            selection = select(reader, board[0]["bench_id"], view.run or 0, view.slice)
            complete(reader, ratings, rater, board, selection)
    rows = sorted((row for _, board in boards for row in board), key=itemgetter("bench"))
    added = dict.fromkeys((*_Method._fields, "source"), pyarrow.string())
    added |= _REMARKS if view.by else COLUMNS | _REMARKS
    public = table.drop_columns(["bench_id", "judge_id", "model_id"]).schema
    return pyarrow.Table.from_pylist(rows, pyarrow.schema([*public, *added.items()]))


def _annotate(reader: Reader, view: View, board: list[Row], named_judge: int | None) -> None:
    """Give each row what holds for its whole board, so that it comes first in whichever is read."""
    bench, judge, run = board[0]["bench_id"], board[0]["judge_id"], view.run or 0
    cut = "sound" if view.without_wrong_references else "all"
    models = list({row["model_id"] for row in board})
    shown = select(reader, bench, run, cut)._replace(model_ids=models)
    left_out = len(select(reader, bench, run).question_keys) - len(shown.question_keys)
    warnings = [
        line
        for kind, (have, wanted) in _COUNTS.items()
        if any(row[wanted] and row[have] < row[wanted] for row in board)
        for line in gaps_not_at_random(reader, shown, judge, kind)
    ]
    size = len(select(reader, bench, 0, cut).question_keys)
    notes = list(questions_asked(reader, shown, judge, size))
    if not view.all_versions and not run:
        notes += hidden_versions(reader, bench, named_judge)
    for row in board:
        row |= {"questions_left_out": left_out, "warnings": [*warnings], "notes": notes}


def _shows_votes(view: View, versions: Versions, rater: Rater) -> bool:
    bench = versions.by_id[rater.bench_id]
    shown = bench.is_known_as(view.bench) if view.bench else bench.is_current or view.all_versions
    is_asked_for = view.judge in (None, rater.voter_group) and view.run is None
    return bool(rater.voter_group) and shown and is_asked_for and view.by != "ability"


def _voted(reader: Reader, view: View, rater: Rater) -> list[Row]:
    part = {None: "", "turn": ", part::int as turn"}.get(view.by, f", part as {view.by}")
    query = f"""
        select
            bench.label as bench, voter_group as judge, model.label as model, bench_id, model_id,
            win_rate, ci_low as win_rate_low, ci_high as win_rate_high,
            wins, losses, ties, opponents, matches, 'rating' as headline, 'votes' as source {part}
        from _store.vote_stats
        join _store.labels as bench on bench.id = bench_id
        join _store.labels as model on model.id = model_id
        where bench_id = ? and voter_group = ? and slice = ? and (model.is_current or ?)
        order by part, win_rate desc, model"""
    asked = [rater.bench_id, rater.voter_group, view.slice, view.all_versions]
    return list(reader.sql_dicts(query, asked))


class _Method(NamedTuple):
    """What a reader must know of how a judge's figures were made."""

    headline: str
    rubric: str | None = None
    caveat: str | None = None


def _method(reader: Reader, bench: Version[Definition], judge: Version[Definition]) -> _Method:
    assert isinstance(bench.definition, BenchDefinition)
    defaults = bench.definition.defaults
    headline = "weighted_win_rate" if defaults.weighted else defaults.scoring
    if not isinstance(judge.definition, JudgeDefinition):
        return _Method(headline)
    if judge.definition.rubric or not defaults.caveat:
        return _Method(headline, judge.definition.rubric)
    replaced = judge.definition.prompts and replaces_prompts(
        defaults, judge.definition, reader.questions(bench.id).values()
    )
    return _Method(headline, caveat=None if replaced else defaults.caveat)
