"""What a change of judge moved, on the results that both judges have."""

from collections import defaultdict
from itertools import combinations
from math import comb

import pyarrow

from mtjudge.analysis.losses import losses, warnings
from mtjudge.analysis.scope import Basis, check_basis, scale_of, the_one
from mtjudge.analysis.selection import OF_KIND
from mtjudge.analysis.significance import Row, by_question, p_value, summed
from mtjudge.errors import InputError
from mtjudge.store.reader import Reader

_ITEMS_SHOWN = 5
_KINDS = {"grades": OF_KIND["grade"], "matches": OF_KIND["match"]}

# The new judge's grades are stretched onto the old one's scale.
_PAIRS = """
select
    model.label as model, opponent.label as opponent, question_key, question_id, turn,
    old.value as old, {offset} + {stretch} * new.value as new,
    old.mark as old_mark, {offset} + {stretch} * new.mark as new_mark,
    old.weight as old_weight, new.weight as new_weight,
    opponent_id = 0 or (model.name, model.version) < (opponent.name, opponent.version) as leads
from _store.marks as old
join _store.marks as new using (bench_id, model_id, opponent_id, question_key, turn)
join _store.questions using (question_key)
join _store.labels as model on model.id = model_id
left join _store.labels as opponent on opponent.id = opponent_id
where bench_id = $bench and old.judge_id = $old and new.judge_id = $new and {kind}
"""
# Each question once for all the models, which share it.
_TOGETHER = """
select
    1 as every, stratum, sum(old) as old, sum(new) as new, sum(old_n) as old_n,
    sum(new_n) as new_n, max(turns) as turns
from ({questions})
group by question_key, stratum
"""
# One model's lead over another, under each judge.
_LEADS = """
with shared as materialized ({questions})
select
    above, below, one.stratum, one.turns,
    (one.old_n + other.old_n) / 2 as old_n, (one.new_n + other.new_n) / 2 as new_n,
    (one.old / one.old_n - other.old / other.old_n) * (one.old_n + other.old_n) / 2 as old,
    (one.new / one.new_n - other.new / other.new_n) * (one.new_n + other.new_n) / 2 as new
from (select unnest($above::varchar[]) as above, unnest($below::varchar[]) as below)
join shared as one on one.model = above
join shared as other on other.model = below and other.question_key = one.question_key
"""
_NO_SHIFT: Row = {
    **dict.fromkeys(("old_value", "new_value", "delta", "ci_low", "ci_high", "se")),
    **dict.fromkeys(("old_rank", "new_rank")),
    **dict.fromkeys(("questions", "turns"), 0),
    **dict.fromkeys(("overtakes", "differs_most"), ()),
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
        for basis in [on] if on else _KINDS:
            stretch = (high - low) / (new_high - new_low) if basis == "grades" else 1
            offset = low - stretch * new_low if basis == "grades" else 0
            pairs = _PAIRS.format(stretch=stretch, offset=offset, kind=_KINDS[basis])
            if reader.sql_table(f"{pairs} limit 1", ids | {"bench": version.id}).num_rows:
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
    ids["bench"] = chosen.id
    # Each judge's results that the other was asked for, and lacks.
    lost, gained = (
        losses(reader, chosen.id, has.id, lacks.id, _KINDS[basis])
        for has, lacks in (judges, judges[::-1])
    )
    lines = [*warnings(lost, *judges, basis), *warnings(gained, *judges[::-1], basis)]
    shifts, overall = _shifts(reader, pairs, ids, basis, span)
    # A model that the new judge lost altogether keeps its row.
    unshared = [model for model, loss in lost.items() if loss.lost and model not in shifts]
    rows = [
        shifts.get(model, {"model": model} | _NO_SHIFT)
        | {"results": lost[model].shared, "old_results": lost[model].results}
        | overall
        | about
        | {"lost": lost[model].lost, "lost_value": lost[model].lost_mean, "warnings": lines}
        for model in (*shifts, *unshared)
    ]
    return pyarrow.Table.from_pylist(rows)


def _shifts(
    reader: Reader, pairs: str, ids: Row, basis: str, span: float
) -> tuple[dict[str, Row], Row]:
    """Each model's figures, the best by the new judge first, and those of all together."""
    method = ids | {"span": span, "headline": basis == "grades"}
    questions = by_question(pairs, "model")
    query = f"select * exclude (effective) from ({summed(questions, 'model')})"
    rows = list(reader.sql_dicts(f"{query} order by new_value desc, model", method))
    whole = next(
        reader.sql_dicts(summed(_TOGETHER.format(questions=questions), "every"), method), {}
    )
    marks = f"""
        select model, opponent, question_id, turn, old_mark as old, new_mark as new
        from ({pairs}) where leads"""
    [agreement] = reader.sql_dicts(
        "select avg((abs(old - new) < 1e-9)::int) as agreement, count(*) as compared,"
        f" {_KAPPA[basis]} as kappa from ({marks})",
        ids,
    )
    items: defaultdict[str, list[Row]] = defaultdict(list)
    for item in reader.sql_dicts(
        "select model, opponent, question_id, turn, old as old_value, new as new_value"
        f" from ({marks}) where abs(old - new) > 1e-9"
        f" order by abs(old - new) desc, question_id, turn, model, opponent limit {_ITEMS_SHOWN}",
        ids,
    ):
        items[item["model"]].append(item)
    swaps = _swaps(reader, questions, method, rows)
    delta, low, high = map(whole.get, ("delta", "ci_low", "ci_high"))
    leniency = "harsher" if high and high < 0 else "kinder" if low and low > 0 else None
    shifts = {
        row["model"]: row
        | {f"{age}_rank": _rank(row, rows, f"{age}_value") for age in ("old", "new")}
        | {"overtakes": swaps[row["model"]], "differs_most": items[row["model"]]}
        for row in rows
    }
    overall = {"leniency": leniency, "reorders": any(swaps.values())}
    return shifts, overall | {"mean_delta": delta, "mean_low": low, "mean_high": high} | agreement


def _rank(row: Row, rows: list[Row], field: str) -> int:
    return 1 + sum(other[field] > row[field] + 1e-9 for other in rows)


def _swaps(reader: Reader, questions: str, method: Row, rows: list[Row]) -> dict[str, list[str]]:
    """Whom each model overtakes beyond chance: the order flips, and the two shifts differ.

    Any pair might have, so the test is corrected for the number of pairs.
    """
    flipped = [
        (above["model"], below["model"])
        for above, below in combinations(rows, 2)
        if above["old_value"] < below["old_value"] and above["new_value"] > below["new_value"]
    ]
    sides = {"above": [pair[0] for pair in flipped], "below": [pair[1] for pair in flipped]}
    span, level = 2 * method["span"], 0.05 / max(1, comb(len(rows), 2))
    query = summed(_LEADS.format(questions=questions), "above, below") + " order by below"
    swaps: dict[str, list[str]] = {row["model"]: [] for row in rows}
    for gain in reader.sql_dicts(query, method | sides | {"span": span}):
        if gain["delta"] > 0 and p_value(gain, span) < level:
            swaps[gain["above"]].append(gain["below"])
    return swaps
