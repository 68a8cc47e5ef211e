"""The comparison of two judges: what moved on the results that both have, and what one lacks."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from math import comb
from typing import NamedTuple, get_args

import pyarrow

from mtjudge.analysis.selection import (
    Basis,
    check_basis,
    no_matches,
    old_and_new,
    scale_of,
    the_one,
)
from mtjudge.analysis.significance import Row, p_value
from mtjudge.config.definitions import orders_of
from mtjudge.errors import InputError, some
from mtjudge.store.reader import Reader

_NO_SHIFT: Row = {
    **dict.fromkeys(("old_value", "new_value", "delta", "ci_low", "ci_high", "se")),
    **dict.fromkeys(("old_rank", "new_rank")),
    **dict.fromkeys(("questions", "turns"), 0),
    **dict.fromkeys(("overtakes", "differs_most", "sure_changes"), ()),
}


class _Coverage(NamedTuple):
    """One model's results by one judge. A result is lost if the other was asked, and lacks it."""

    results: int
    shared: int
    lost: int
    shared_mean: float | None
    lost_mean: float | None


def diff_judges(
    reader: Reader, old: str, new: str, bench: str | None, on: Basis | None
) -> pyarrow.Table:
    check_basis(on)
    versions = reader.versions()
    judges = old_and_new(versions, "judge", old, new)
    found: dict[int, Row] = {}
    for version in versions.benches(bench):
        (low, high), (new_low, new_high) = (scale_of(version, judge) for judge in judges)
        for basis in [on] if on else get_args(Basis):
            ids: Row = {"bench": version.id, "old": judges[0].id, "new": judges[1].id}
            ids |= {"basis": basis, "span": 1, "stretch": 1, "shift": 0}
            if basis == "grades":  # The new judge's grades are put on the old one's scale.
                stretch = (high - low) / (new_high - new_low)
                ids |= {"span": high - low, "stretch": stretch, "shift": low - stretch * new_low}
            if reader.table("judge_diff.any_shared", **ids):
                found[version.id] = ids
                break
    if not found:
        benches = [version.id for version in versions.benches(bench)]
        work = reader.rows("judge_comparison.replies", benches=benches, judges=[judges[1].id])
        raise InputError(
            no_matches(versions.by_id[id_] for id_, *_ in work)
            or f"'{old}' and '{new}' have no {on or 'results'} in common. "
            f"To get some: mtjudge rejudge -j PROVIDER/MODEL --from {old}"
        )
    chosen = the_one((versions.by_id[id_] for id_ in found), "--bench")
    ids, labels = found[chosen.id], [judge.label for judge in judges]
    about = {"bench": chosen.label, "old": labels[0], "new": labels[1], "basis": ids["basis"]}
    of_old, of_new = _coverage(reader, ids, "old", "new"), _coverage(reader, ids, "new", "old")
    lines = [*_losses(of_old, about, "old", "new"), *_losses(of_new, about, "new", "old")]
    if ids["basis"] == "matches" and len({orders_of(judge.definition) for judge in judges}) > 1:
        lines.append("Only one of the two played both orders, which by itself moves win rates.")
    shifts, overall = _shifts(reader, ids)
    # A model that the new judge lost altogether keeps its row.
    unshared = [model for model, own in of_old.items() if own.lost and model not in shifts]
    rows = [
        shifts.get(model, {"model": model} | _NO_SHIFT)
        | {"results": of_old[model].shared, "old_results": of_old[model].results}
        | overall
        | about
        | {"lost": of_old[model].lost, "lost_value": of_old[model].lost_mean, "warnings": lines}
        for model in (*shifts, *unshared)
    ]
    return pyarrow.Table.from_pylist(rows)


def _shifts(reader: Reader, ids: Row) -> tuple[dict[str, Row], Row]:
    """Return each model's figures, best first by the new judge, and those of all the models."""
    rows = list(reader.dicts("judge_diff.shifts", **ids))
    whole = rows.pop() if rows else {}
    [agreement] = reader.dicts("judge_diff.agreement", **ids)
    largest = list(reader.dicts("judge_diff.largest_disagreements", **ids))
    overtakes = _overtakes(reader, ids, rows)
    sure = list(_sure_differences(reader.dicts("judge_diff.leads", **ids)))
    changed = [each for each in sure if each["change"] != "kept"]
    shifts = {
        row["model"]: row
        | {f"{age}_rank": _rank(row, rows, f"{age}_value") for age in ("old", "new")}
        | {"overtakes": overtakes[row["model"]]}
        | {"differs_most": [each for each in largest if each["model"] == row["model"]]}
        | {"sure_changes": [each for each in changed if each["model"] == row["model"]]}
        for row in rows
    }
    delta, low, high = map(whole.get, ("delta", "ci_low", "ci_high"))
    leniency = "harsher" if high and high < 0 else "kinder" if low and low > 0 else None
    overall: Row = {"leniency": leniency, "reorders": any(overtakes.values())}
    overall["sure_before"] = sum(each["change"] != "gained" for each in sure)
    overall["sure_kept"] = len(sure) - len(changed)
    return shifts, overall | {"mean_delta": delta, "mean_low": low, "mean_high": high} | agreement


def _sure_differences(leads: Iterable[Row]) -> Iterator[Row]:
    """Yield each pair that either judge tells apart. Its model is the one that was first sure."""
    pairs: dict[tuple[str, str, int], dict[str, Row]] = {}
    for row in leads:
        pairs.setdefault((row["model"], row["other"], row["questions"]), {})[row["age"]] = row
    for (model, other, questions), by_age in pairs.items():
        was, now = ((by_age[age]["low"] > 0) - (by_age[age]["high"] < 0) for age in ("old", "new"))
        if not (sign := was or now):
            continue
        change = {1: "kept", 0: "lost", -1: "reversed"}[was * now] if was else "gained"
        above, below = (model, other)[::sign]
        found: Row = {"model": above, "over": below, "change": change, "questions": questions}
        for age in ("old", "new"):
            lead, *ends = (sign * by_age[age][field] for field in ("lead", "low", "high"))
            found |= {f"{age}_lead": lead + 0, f"{age}_low": min(ends), f"{age}_high": max(ends)}
        yield found


def _rank(row: Row, rows: list[Row], field: str) -> int:
    return 1 + sum(other[field] > row[field] + 1e-9 for other in rows)


def _overtakes(reader: Reader, ids: Row, rows: list[Row]) -> dict[str, list[str]]:
    """Return whom each model overtakes: the order flips, and the shifts differ beyond chance."""
    overtakes: dict[str, list[str]] = {row["model"]: [] for row in rows}
    flipped = [
        (above["model"], below["model"])
        for above, below in combinations(rows, 2)
        if above["old_value"] < below["old_value"] and above["new_value"] > below["new_value"]
    ]
    if flipped:
        ids = ids | {"span": 2 * ids["span"]}
        uppers, lowers = map(list, zip(*flipped, strict=True))
        for change in reader.dicts("judge_diff.lead_changes", **ids, above=uppers, below=lowers):
            # Any pair might have flipped, so the level is corrected for the number of pairs.
            if change["delta"] > 0 and p_value(change, ids["span"]) < 0.05 / comb(len(rows), 2):
                upper, lower = change["part"]
                overtakes[upper].append(lower)
    return overtakes


def _coverage(reader: Reader, ids: Row, has: str, lacks: str) -> dict[str, _Coverage]:
    """Return each model's coverage, with the most lost first."""
    rows = reader.rows("judge_diff.coverage", **ids, has=ids[has], lacks=ids[lacks])
    return {model: _Coverage(*figures) for model, *figures in rows}


def _losses(by_model: Mapping[str, _Coverage], about: Row, has: str, lacks: str) -> Iterator[str]:
    models, basis = by_model.values(), about["basis"]
    lost, shared = sum(own.lost for own in models), sum(own.shared for own in models)
    if not lost:
        return
    sides = 1 if basis == "grades" else 2  # A match counts for both its models.
    line = (
        f"{about[lacks]} lacks {lost // sides:,} of {(lost + shared) // sides:,} {basis} that "
        f"{about[has]} has."
    )
    if basis == "grades":  # Win rates always average a half.
        on_lost = sum(own.lost * (own.lost_mean or 0) for own in models) / lost
        on_rest = sum(own.shared * (own.shared_mean or 0) for own in models) / shared
        line += f" {about[has]} gave those a mean of {on_lost:.2f}, and the rest {on_rest:.2f}."
    named = [f"{model} {_in_words(own)}" for model, own in by_model.items() if own.lost]
    yield f"{line} By model: {some(named, 4)}."


def _in_words(own: _Coverage) -> str:
    rest = f" against {own.shared_mean:.2f}" if own.shared else ""
    return f"{own.lost:,} of {own.lost + own.shared:,} ({own.lost_mean:.2f}{rest})"
