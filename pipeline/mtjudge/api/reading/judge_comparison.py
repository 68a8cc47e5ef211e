"""The rows of `compare-judges`: all that is stored about how good some judges are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pyarrow

from mtjudge.analysis.judges.evidence import Pairs, against_votes, length_figures
from mtjudge.analysis.judges.verdict import APPROVED, decide
from mtjudge.analysis.selection import Basis, check_basis, no_matches, old_and_new, the_one
from mtjudge.analysis.significance import Row
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version, Versions
from mtjudge.display import counted
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.store.reader import Reader

Stored = Version[Definition]

_POSITION = "position_bias", "position_low", "position_high"
_COLUMNS = (
    *("judge", "verdict", "approved", "reason"),
    *("agreement", "agreement_low", "agreement_high", "difference", "ci_low", "ci_high"),
    *("votes", "questions", "qualification", "qualification_set", "qualifications"),
    *("unread", "unread_replies", "replies", "missing"),
    *_POSITION,
    *("length_bias", "length_low", "length_high", "length_against"),
    *("length_shift", "shift_low", "shift_high", "cost_per_1000_calls"),
    *("bench", "basis", "voters", "stored_votes", "margin", "warnings"),
)


def compare_judges(
    reader: Reader,
    names: Sequence[str],
    against: Sequence[str],
    margin: float,
    on: Basis | None,
    bench: str | None,
) -> pyarrow.Table:
    check_basis(on)
    if not 0 < margin < 1:
        raise InputError("--margin is a share between 0 and 1. For five points, give 0.05.")
    versions = reader.versions()
    judges = _find_judges(versions, names)
    ids = [judge.id for judge in judges]
    benches = [version.id for version in versions.benches(bench)]
    work = list(reader.dicts("judge_comparison.replies", benches=benches, judges=ids))
    rows: list[Row] = [
        dict.fromkeys(_COLUMNS)
        | dict.fromkeys(("votes", "questions", "stored_votes"), 0)
        | {"judge": judge.label, "margin": margin, "voters": [], "warnings": []}
        for judge in judges
    ]
    chosen = None
    if work:
        spread = Counter(id_ for id_, _ in {(each["bench_id"], each["judge_id"]) for each in work})
        most = (versions.by_id[id_] for id_, n in spread.items() if n == max(spread.values()))
        chosen = the_one(most, "--bench")
        work = [each for each in work if each["bench_id"] == chosen.id]
        for row, found in zip(
            rows, _on_bench(reader, chosen, judges, work, against, on), strict=True
        ):
            row |= found
    elif against:
        raise InputError("these judges have judged no answers, so they cannot be held to votes.")
    headlines = _headlines(reader, ids)
    costs = dict(reader.rows("judge_comparison.costs", bench=chosen and chosen.id, judges=ids))
    for row, judge in zip(rows, judges, strict=True):
        row["qualifications"] = own = headlines[judge.id]
        if own:
            row |= {"qualification": own[0]["accuracy"], "qualification_set": own[0]["set_name"]}
            row |= {name: own[0][name] for name in _POSITION if row[name] is None}
        done = [each for each in work if each["judge_id"] == judge.id]
        for count in ("replies", "unread_replies", "missing"):
            row[count] = sum(each[count] for each in done or own)
        row["unread"] = row["unread_replies"] / row["replies"] if row["replies"] else None
        row["cost_per_1000_calls"] = costs.get(judge.id)
    for row, judge in zip(rows[1:], judges[1:], strict=True):
        row["verdict"], row["reason"] = decide(row, rows[0], margin)
        if row["verdict"] == "no evidence" and (
            why := _outdated(reader, versions, judges[0], judge)
        ):
            row["verdict"], row["reason"] = "too little evidence", why
        row["approved"] = row["verdict"] in APPROVED
    return pyarrow.Table.from_pylist(rows)


def _headlines(reader: Reader, ids: Sequence[int]) -> dict[int, list[Row]]:
    """Return each judge's row `all` on each set, with its position bias and missing calls there."""
    found: dict[int, list[Row]] = {id_: [] for id_ in ids}
    faults = {
        (each.pop("set_name"), each.pop("judge_id")): each
        for each in reader.dicts("judge_comparison.sets", judges=ids)
    }
    for name in dict.fromkeys(name for name, _ in faults):
        rows = reader.dicts("qualifying.rows", set=name, judges=ids, subsets=[])
        whole = [row for row in rows if row["subset"] == "all"]
        for id_, row in zip((id_ for id_ in ids if (name, id_) in faults), whole, strict=True):
            found[id_].append(row | faults[name, id_])
    return found


def _outdated(reader: Reader, versions: Versions, first: Stored, judge: Stored) -> str | None:
    """`rejudge` gives a judge the old one's rubric, and so may leave its qualification behind."""

    def sets_of(one: Stored) -> set[str]:
        model, named = getattr(one.definition, "model", None), versions.named("judge", one.name)
        ids = [each.id for each in named if getattr(each.definition, "model", None) == model]
        return {each["set_name"] for each in reader.dicts("judge_comparison.sets", judges=ids)}

    if first.name == judge.name or not (shared := sets_of(first) & sets_of(judge)):
        return None
    return (
        f"{judge.label} and {first.label} were qualified on {some(sorted(shared))}, but not both "
        "with their present prompts and settings. Qualify them again, by these names."
    )


def _find_judges(versions: Versions, names: Sequence[str]) -> list[Stored]:
    if len(names) < 2:
        raise InputError("name at least two judges: the one that you use, then any new ones.")
    for one, other in combinations(names, 2):
        old_and_new(versions, "judge", one, other)
    return [versions.find("judge", name) for name in names]


def _on_bench(
    reader: Reader,
    bench: Stored,
    judges: Sequence[Stored],
    work: Sequence[Row],
    against: Sequence[str],
    on: Basis | None,
) -> Iterator[Row]:
    """Yield each judge's agreement with the votes, and its biases."""
    kinds = Counter(each["basis"] for each in work)
    basis = on or ("grades" if kinds["grades"] > kinds["matches"] else "matches")
    if not kinds[basis]:
        raise InputError(f"these judges have no {basis} on {bench.label}. Leave out --on.")
    voters, warnings = _voters(reader, bench, against)
    if basis == "matches" and (why := no_matches([bench])):
        warnings.append(f"No vote counts here, since {why}")
    table = reader.table(
        "judge_comparison.pairs",
        bench=bench.id,
        label=bench.label,
        judges=[judge.id for judge in judges],
        basis=basis,
        voters=[*voters],
    )
    pairs = _pairs(table, len(judges))
    stored, shared = (int(pairs.votes[kept].sum()) for kept in (pairs.replied[:, 0], pairs.shared))
    if elsewhere := int(pairs.votes[~pairs.replied[:, 0] & ~pairs.shared].sum()):
        warnings.append(
            f"Left out: {counted(elsewhere, 'vote')} on answers that {judges[0].label} has not "
            "judged. A file of votes counts for imported answers only; for a model that mtjudge "
            "called, use `mtjudge ballots` or `mtjudge serve`."
        )
    counts = pairs.votes.sum(axis=1) @ (pairs.replied & pairs.replied[:, :1])
    if behind := [
        f"{j.label} has {n:,}" for j, n in zip(judges, counts, strict=True) if n < stored
    ]:
        warnings.append(
            f"Of the {counted(stored, 'vote')} on what {judges[0].label} judged, {some(behind)}. "
            "Only those in common count, and `mtjudge rejudge --voted` judges the rest."
        )
    if disputed := int(table["disputed"].to_numpy()[pairs.shared].sum()):
        warnings.append(
            f"Votes drawn where judges differ ({disputed:,} of {shared:,}) lower the agreement and "
            "widen the difference. They show which judge is better, not by how much."
        )
    about = {"bench": bench.label, "basis": basis, "stored_votes": stored, "warnings": warnings}
    about["voters"] = sorted({*voters.values()})
    labels = [judge.label for judge in judges]
    positions = {
        row["judge"]: dict(
            zip(_POSITION, (row["bias"], row["ci_low"], row["ci_high"]), strict=True)
        )
        for row in reader.dicts("audits.position", benches=[bench.label], judges=labels)
        if row["category"] == "all"
    }
    for number, label in enumerate(labels):
        figures = against_votes(pairs, number) | length_figures(pairs, number)
        yield about | figures | positions.get(label, {})


def _voters(
    reader: Reader, bench: Stored, against: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Return the voters who count, each with the name to show, and a line on any who do not."""
    found = list(reader.rows("judge_comparison.voters", label=bench.label))
    known = sorted({name for voter, group, _ in found for name in (voter, group)})
    wanted = [part for each in against for part in ([each] if each in known else each.split(","))]
    refuse(
        [
            f"no voter or group of voters '{name}' has voted on {bench.label}. "
            + suggest(name, known)
            for name in wanted
            if name not in known
        ]
    )
    if wanted:
        return {v: g if g in wanted else v for v, g, _ in found if {v, g} & {*wanted}}, []
    models = sorted({group for _, group, is_model in found if is_model})
    left_out = f"Left out, as a model and not a person: {some(models)}. --against takes it in."
    return {v: g for v, g, is_model in found if not is_model}, [left_out] * bool(models)


def _pairs(table: pyarrow.Table, judges: int) -> Pairs:
    def by_judge(name: str) -> np.ndarray:
        values = table[name].combine_chunks().flatten()
        return np.asarray(values.to_numpy(zero_copy_only=False)).reshape(-1, judges)

    keys = ("question_key", "model_id", "opponent_id", "doublings")
    question, model, opponent, doublings = (table[name].to_numpy() for name in keys)
    votes = np.column_stack([table[name].to_numpy() for name in ("losses", "ties", "wins")])
    return Pairs(
        question, model, opponent, doublings, votes, by_judge("points"), by_judge("unread")
    )
