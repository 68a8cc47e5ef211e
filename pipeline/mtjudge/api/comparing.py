"""`compare`: what the two are compared on, and the rows."""

from dataclasses import replace
from typing import Literal

import pyarrow

from mtjudge.analysis.comparison import Comparison
from mtjudge.analysis.gate import Gate
from mtjudge.analysis.scope import Basis, check_basis, the_one
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

_FIGURES = ["delta", "ci_low", "ci_high", "questions", "turns", "expected"]
_FIGURES += ["old_value", "new_value", "se", "p_value", "detectable"]
# Where both were to be judged, even if it failed: a gate must not slip from grades to matches.
_LINED_UP = """
select bench_id, judge_id, if(opponent_id = 0, 'grades', 'matches') as basis
from _store.lineups
where model_id in ($old, $new) and judge_id <> 0
    and list_contains($benches::int[], bench_id) and judge_id = coalesce($judge, judge_id)
group by all
having count(distinct model_id) = 2
order by basis
"""


def find_comparison(
    reader: Reader, old: str, new: str, bench: str | None, judge: str | None, on: Basis | None
) -> Comparison:
    check_basis(on)
    versions = reader.versions()
    models = versions.find("model", old), versions.find("model", new)
    if models[0] is models[1]:
        raise InputError(f"'{old}' and '{new}' are one version. Name an earlier one as NAME@vN.")
    ids = {
        "old": models[0].id,
        "new": models[1].id,
        "benches": [version.id for version in versions.benches(bench)],
        "judge": versions.find("judge", judge).id if judge else None,
    }
    found = [
        (versions.by_id[bench_id], versions.by_id[judge_id], basis)
        for bench_id, judge_id, basis in reader.sql_rows(_LINED_UP, ids)
        if on in (None, basis)
    ]
    if not found:
        raise InputError(
            f"no judge has {on or 'results'} for both '{old}' and '{new}'. "
            "Run a sweep with both, or check --bench and --judge."
        )
    on_bench = the_one((each[0] for each in found), "--bench")
    by_judge = the_one((each[1] for each in found if each[0] is on_bench), "--judge")
    basis = next(each[2] for each in found if each[:2] == (on_bench, by_judge))
    first = Comparison(reader, on_bench, by_judge, *models, basis)
    if basis == "grades":
        return first
    # Sparse pairing may leave the two with few matches of their own.
    ways = first, replace(first, basis="shared opponents")
    direct, shared = (way.rows("all")[0]["turns"] for way in ways)
    return ways[direct < shared / 2]


def comparison_table(
    comparison: Comparison, by: Literal["category", "turn"], gate: Gate | None
) -> pyarrow.Table:
    if by not in ("category", "turn"):
        raise InputError(f"cannot compare by '{by}'. Choose from: category, turn.")
    if by == "turn" and gate and gate.per_category:
        raise InputError("--by turn would hide the categories that --per-category gates. Drop one.")
    [overall], categories = comparison.rows("all"), comparison.rows("category")
    outcomes: list[str | None] = [None] * (1 + len(categories))
    if gate:
        size = len(comparison.reader.questions(comparison.bench.id))
        outcomes = [*gate.decide(overall, categories, size)]
    if by == "category":
        names = [{"category": row["part"] or "all"} for row in (overall, *categories)]
        parts = categories
    else:
        parts = comparison.rows("turn")
        names = [
            {"category": "all", "turn": int(r["part"] or 0) or None} for r in (overall, *parts)
        ]
        outcomes = [outcomes[0]] + [None] * len(parts)
    about = {name: getattr(comparison, name).label for name in ("bench", "judge", "old", "new")}
    about |= {"basis": comparison.basis, "weighted": comparison.is_weighted}
    about |= {"largest_possible": comparison.span, "changes": [], "regressions": []}
    about["warnings"] = []
    rows = [
        name | {figure: row.get(figure) for figure in _FIGURES} | {"gate": outcome} | about
        for name, row, outcome in zip(names, (overall, *parts), outcomes, strict=True)
    ]
    rows[0] |= {"changes": comparison.changes(), "regressions": comparison.regressions()}
    rows[0]["warnings"] = comparison.warnings()
    return pyarrow.Table.from_pylist(rows)
