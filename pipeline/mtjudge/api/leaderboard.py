"""The leaderboard: scores and win rates side by side, straight from the views."""

from typing import Literal, NamedTuple, get_args

import pyarrow

from mtjudge.config.definitions import BenchDefinition, JudgeDefinition
from mtjudge.config.versions import Versions
from mtjudge.errors import InputError, suggest
from mtjudge.judging.overrides import replaces_prompts
from mtjudge.store.reader import Reader

By = Literal["category", "turn", "tag", "ability"]

_QUERY = """
with graded as (from _store.score_stats where slice = '{slice}'),
played as (
    from _store.win_stats where slice = '{slice}' and pool = '{pool}' and run_id = $pool_run
),
shown as (
    select bench_id, judge_id, model_id
    from _store.run_lineups join _store.runs using (run_id)
    where run_id = $run
    union
    select bench_id, judge_id, model_id
    from _store.lineups
    where $run is null and ($all_versions or list_has_all(
        (select list(id) from _store.labels where is_current or id in ($bench, $judge)),
        [bench_id, judge_id, model_id]
    ))
),
board as (
    select
        bench, judge, model, part, score, graded.se, graded.ci_low, graded.ci_high,
        graded.graded, graded.expected, truncated, graded.questions, scale_min, scale_max,
        win_rate, played.ci_low as win_rate_low, played.ci_high as win_rate_high,
        wins, losses, ties, opponents, matches, played.expected as matches_expected,
        weighted_win_rate, weighted_low, weighted_high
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
        from board left join scores using (bench, judge, model)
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
        left join (from turn_scores select *, turn::varchar as part)
            using (bench, judge, model, part)
        order by
            bench, judge,
            avg(board.score) over (partition by bench, judge, model) desc nulls last,
            avg(win_rate) over (partition by bench, judge, model) desc nulls last,
            model, part::int""",
}


def leaderboard(
    reader: Reader,
    by: By | None,
    bench: str | None,
    judge: str | None,
    run: int | None,
    all_versions: bool,
) -> pyarrow.Table:
    if by not in _FINISH:
        raise InputError(f"cannot group by '{by}'. {suggest(str(by), get_args(By))}")
    versions = reader.versions()
    pool = "run" if run else "all" if all_versions else "current"
    # MT-Bench-101 tags each dialogue with its ability.
    cut = "tag" if by == "ability" else by or "all"
    sql = _QUERY.format(slice=cut, pool=pool, finish=_FINISH[by])
    table = reader.table(
        sql,
        {
            "run": run,
            "pool_run": run or 0,
            "all_versions": all_versions,
            "abilities": by == "ability",
            "bench": versions.find("bench", bench).id if bench else None,
            "judge": versions.find("judge", judge).id if judge else None,
        },
    )
    pairs = list(zip(table["bench"].to_pylist(), table["judge"].to_pylist(), strict=True))
    methods = {pair: _method(reader, versions, *pair) for pair in set(pairs)}
    for name in _Method._fields:
        values = [getattr(methods[pair], name) for pair in pairs]
        table = table.append_column(name, pyarrow.array(values, pyarrow.string()))
    return table


class _Method(NamedTuple):
    """What a reader must know of how a judge's figures were made."""

    headline: str
    rubric: str | None = None
    caveat: str | None = None


def _method(reader: Reader, versions: Versions, bench_label: str, judge_label: str) -> _Method:
    bench, judge = versions.find("bench", bench_label), versions.find("judge", judge_label)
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
