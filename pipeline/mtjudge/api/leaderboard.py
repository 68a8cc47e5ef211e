"""The leaderboard: scores and win rates side by side, straight from the views."""

from typing import Literal

import pyarrow

from mtjudge.errors import InputError, suggest
from mtjudge.store.reader import Reader

By = Literal["category", "turn"]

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
        graded.graded, graded.expected, truncated,
        win_rate, played.ci_low as win_rate_low, played.ci_high as win_rate_high,
        wins, losses, ties, opponents, matches, played.expected as matches_expected
    from graded
    full join played using (bench_id, judge_id, model_id, part, bench, judge, model)
    semi join shown using (bench_id, judge_id, model_id)
    where ($bench is null or bench_id = $bench) and ($judge is null or judge_id = $judge)
)
{finish}
"""
_FINISH = {
    None: """
        select board.* exclude (part), turn1, turn2
        from board left join scores using (bench, judge, model)
        order by bench, judge, board.score desc nulls last, win_rate desc nulls last, model""",
    "category": """
        select bench, judge, model, part as category, * exclude (bench, judge, model, part)
        from board
        order by bench, judge, category, score desc nulls last, win_rate desc nulls last, model""",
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
        raise InputError(f"cannot group by '{by}'. {suggest(str(by), ['category', 'turn'])}")
    versions = reader.versions()
    pool = "run" if run else "all" if all_versions else "current"
    sql = _QUERY.format(slice=by or "all", pool=pool, finish=_FINISH[by])
    return reader.table(
        sql,
        {
            "run": run,
            "pool_run": run or 0,
            "all_versions": all_versions,
            "bench": versions.find("bench", bench).id if bench else None,
            "judge": versions.find("judge", judge).id if judge else None,
        },
    )
