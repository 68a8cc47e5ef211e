"""How far a judge can be trusted."""

from collections.abc import Sequence
from typing import Literal, get_args

import pyarrow

from mtjudge.errors import InputError, refuse, suggest
from mtjudge.store.reader import Reader

Audit = Literal["position", "verbosity", "self-preference", "agreement"]


def audit(
    reader: Reader, kind: Audit, bench: str | None, judges: Sequence[str], by_gap: bool
) -> pyarrow.Table:
    if kind not in get_args(Audit):
        raise InputError(f"there is no audit '{kind}'. {suggest(kind, get_args(Audit))}")
    if by_gap and kind != "agreement":
        raise InputError("--by-gap goes with the audit 'agreement'.")
    versions = reader.versions()
    benches = versions.benches(bench)
    labels = [version.label for version in benches]
    names = _rater_names(reader, judges)
    stored = [v for v in versions.by_id.values() if v.kind == "judge"]
    chosen = [v for v in stored if (v.label in names if names else v.is_current)]
    if kind == "position":
        return reader.sql_table(
            "from position_bias"
            " where list_contains($1::varchar[], bench) and list_contains($2::varchar[], judge)"
            " order by bench, judge, category <> 'all', category, matches + incomplete desc",
            [labels, [version.label for version in chosen]],
        )
    if kind == "agreement":
        return agreement(reader, labels, names, "gap" if by_gap else "turn")
    from mtjudge.analysis import self_preference, verbosity

    if kind == "verbosity":
        found = [r for b in benches for j in chosen for r in verbosity.length_effects(reader, b, j)]
    else:
        found = [
            row
            for version in benches
            for row in self_preference.self_preference(reader, versions, version)
            if not names or row["judge"].removesuffix(" (grades)") in names
        ]
    return pyarrow.Table.from_pylist(found)


def agreement(reader: Reader, benches: list[str], names: list[str], by: str) -> pyarrow.Table:
    """With one name, that rater against every other; with more, only among them."""
    named = r"list_contains($2::varchar[], regexp_replace({}, ' \((grades|votes)\)$', ''))"
    either, other = named.format("rater_a"), named.format("rater_b")
    return reader.sql_table(
        f"select bench, rater_a, rater_b, {by}, ties, agree, total, agreement, kappa"
        f" from _store.agreement_stats where {by} is not null"
        " and list_contains($1::varchar[], bench)"
        f" and {either}::int + {other}::int >= least(2, len($2::varchar[]))"
        f" order by bench, rater_a, rater_b, {by}, not ties",
        [benches, names],
    )


def _rater_names(reader: Reader, written: Sequence[str]) -> list[str]:
    judges = [v for v in reader.versions().by_id.values() if v.kind == "judge"]
    known = {f"{v.name}@v{v.number}": v.label for v in judges} | {v.label: v.label for v in judges}
    known |= {
        group: group for (group,) in reader.sql_rows("select distinct voter_group from votes")
    }
    refuse(
        [
            f"no judge or group of voters '{name}' is stored. {suggest(name, known.values())}"
            for name in written
            if name not in known
        ]
    )
    return list(dict.fromkeys(known[name] for name in written))
