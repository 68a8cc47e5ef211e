"""What a change of judge moved, on the results that both judges have."""

from collections import defaultdict
from itertools import combinations
from math import comb

import numpy as np
import pyarrow

from mtjudge.analysis.paired import Row, differences, p_value
from mtjudge.analysis.scope import Basis, check_basis, scale_of, the_one
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

_ITEMS_SHOWN = 5

# The new judge's grades are stretched onto the old one's scale.
_PAIRS = {
    "grades": """
        select
            model_id, opponent_id, question_key, turn,
            old.score as old, {offset} + {stretch} * new.score as new
        from _store.results as old
        join _store.results as new using (model_id, opponent_id, question_key, turn)
        where old.judge_id = $old and new.judge_id = $new
            and old.score is not null and new.score is not null""",
    "matches": """
        select model_id, opponent_id, question_key, turn, old.points as old, new.points as new
        from _store.outcomes as old
        join _store.outcomes as new using (model_id, opponent_id, question_key, turn)
        where old.judge_id = $old and new.judge_id = $new""",
}
_ON_BENCH = """
select pairs.*, question_id, model.label as model, opponent.label as opponent,
    opponent_id = 0 or (model.name, model.version) < (opponent.name, opponent.version) as leads
from ({pairs}) as pairs
join _store.bench_turns using (question_key, turn)
join _store.labels as model on model.id = model_id
left join _store.labels as opponent on opponent.id = opponent_id
where bench_id = $bench
"""
_COUNTS = """
select label, count(*) from ({results})
join _store.bench_questions using (question_key)
join _store.labels on id = model_id
where bench_id = $bench and judge_id = $old
group by label
"""
_RESULTS = {
    "grades": "from _store.results where score is not null",
    "matches": "from _store.outcomes",
}
# For grades, kappa with quadratic weights, which comes to this.
_KAPPA = {
    "grades": """1 - avg(pow(old - new, 2))
        / nullif(var_pop(old) + var_pop(new) + pow(avg(old) - avg(new), 2), 0)""",
    "matches": "_kappa(avg((old = new)::int), {})".format(
        " + ".join(f"avg((old = {p})::int) * avg((new = {p})::int)" for p in (0, 0.5, 1))
    ),
}


def diff_judges(
    reader: Reader, old: str, new: str, bench: str | None, on: Basis | None
) -> pyarrow.Table:
    check_basis(on)
    versions = reader.versions()
    judges = versions.find("judge", old), versions.find("judge", new)
    if judges[0] is judges[1]:
        raise InputError(f"'{old}' and '{new}' are one version. Name an earlier one as NAME@vN.")
    ids = {"old": judges[0].id, "new": judges[1].id}
    found = []
    for version in versions.benches(bench):
        (low, high), (new_low, new_high) = (scale_of(version, judge) for judge in judges)
        stretch = (high - low) / (new_high - new_low)
        for basis in [on] if on else _PAIRS:
            scaled = _PAIRS[basis].format(stretch=stretch, offset=low - stretch * new_low)
            pairs = _ON_BENCH.format(pairs=scaled)
            if reader.table(f"{pairs} limit 1", ids | {"bench": version.id}).num_rows:
                found.append((version, basis, pairs, high - low if basis == "grades" else 1))
                break
    if not found:
        raise InputError(
            f"'{old}' and '{new}' have no {on or 'results'} in common. "
            f"To get some: mtjudge rejudge -j PROVIDER/MODEL --from {old}"
        )
    chosen = the_one((each[0] for each in found), "--bench")
    _, basis, pairs, span = next(each for each in found if each[0] is chosen)
    about = {"bench": chosen.label, "old": judges[0].label, "new": judges[1].label, "basis": basis}
    rows = _rows(reader, pairs, ids | {"bench": chosen.id}, basis, span)
    return pyarrow.Table.from_pylist([row | about for row in rows])


def _rows(reader: Reader, pairs: str, ids: Row, basis: str, span: float) -> list[Row]:
    method = ids | {"span": span, "headline": basis == "grades"}
    own = f"select model, question_key, turn, old, new from ({pairs})"
    rows = list(reader.dicts(differences(own, "model") + " order by new_value desc, model", method))
    pooled = differences(f"select 1 as every, * from ({own})", "every")
    [whole] = reader.dicts(pooled, method | {"headline": False})
    [agreement] = reader.dicts(
        "select avg((abs(old - new) < 1e-9)::int) as agreement, count(*) as compared,"
        f" {_KAPPA[basis]} as kappa from ({pairs}) where leads",
        ids,
    )
    items: defaultdict[str, list[Row]] = defaultdict(list)
    for item in reader.dicts(
        "select model, opponent, question_id, turn, old as old_value, new as new_value"
        f" from ({pairs}) where leads and abs(old - new) > 1e-9"
        f" order by abs(old - new) desc, question_id, turn, model, opponent limit {_ITEMS_SHOWN}",
        ids,
    ):
        items[item["model"]].append(item)
    swaps = _swaps(reader, pairs, ids, rows, span)
    shared = dict(reader.rows(f"select model, count(*) from ({pairs}) group by model", ids))
    counts = _COUNTS.format(results=_RESULTS[basis])
    earlier = dict(reader.rows(counts, {name: ids[name] for name in ("bench", "old")}))
    shift = {
        "mean_delta": whole["delta"],
        "mean_low": whole["ci_low"],
        "mean_high": whole["ci_high"],
    }
    leniency = "harsher" if whole["ci_high"] < 0 else "kinder" if whole["ci_low"] > 0 else None
    return [
        row
        | {"results": shared[row["model"]], "old_results": earlier[row["model"]]}
        | {f"{age}_rank": _rank(row, rows, f"{age}_value") for age in ("old", "new")}
        | {"overtakes": swaps[row["model"]], "differs_most": items[row["model"]]}
        | {"leniency": leniency, "reorders": any(swaps.values())}
        | shift
        | agreement
        for row in rows
    ]


def _rank(row: Row, rows: list[Row], field: str) -> int:
    return 1 + sum(other[field] > row[field] + 1e-9 for other in rows)


def _swaps(
    reader: Reader, pairs: str, ids: Row, rows: list[Row], span: float
) -> dict[str, list[str]]:
    """Whom each model overtakes beyond chance: the order flips, and the two shifts differ.

    Any pair might have, so the test is corrected for the number of pairs.
    """
    shifts: defaultdict[str, dict[int, float]] = defaultdict(dict)
    query = f"select model, question_key, avg(new - old) from ({pairs}) group by all"
    for model, question, shift in reader.rows(query, ids):
        shifts[model][question] = shift
    swaps: dict[str, list[str]] = {row["model"]: [] for row in rows}
    level = 0.05 / max(1, comb(len(rows), 2))
    for above, below in combinations(rows, 2):
        if above["old_value"] < below["old_value"] and above["new_value"] > below["new_value"]:
            one, other = shifts[above["model"]], shifts[below["model"]]
            gains = np.array([one[question] - other[question] for question in one.keys() & other])
            if (n := len(gains)) > 1 and gains.mean() > 0:
                gain = {"delta": gains.mean(), "se": gains.std(ddof=1) / n**0.5, "questions": n}
                if p_value(gain, 2 * span) < level:
                    swaps[above["model"]].append(below["model"])
    return swaps
