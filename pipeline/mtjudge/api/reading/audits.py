"""The audits of a judge's bias and agreement, from stored results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import pyarrow

from mtjudge.analysis.selection import no_matches
from mtjudge.config.definitions import Definition
from mtjudge.config.versions import Version
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.store.reader import Reader, reading
from mtjudge.store.unlocked import repeated_if_changed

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
    stored = versions.shown("judge")
    names = _rater_names(reader, stored, judges) if judges else []
    chosen = [v for v in stored if (v.label in names if names else v.is_current)]
    if kind == "position":
        return reader.table("audits.position", benches=labels, judges=[v.label for v in chosen])
    if kind == "agreement":
        table = reader.table("audits.agreement", benches=labels, names=names, by_gap=by_gap)
        return _comparable(table.drop_columns("turn" if by_gap else "gap"))
    from mtjudge.analysis.judges import self_preference, verbosity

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


@repeated_if_changed
def why_no_matches(db: Path, bench: str | None) -> str | None:
    with reading(db) as reader:
        return no_matches(reader.versions().benches(bench))


def _comparable(table: pyarrow.Table) -> pyarrow.Table:
    """Drop the pairs of judges whose rubrics differ, and name those of its bench in each row."""
    rows = table.to_pylist()
    apart: dict[str, set[str]] = {row["bench"]: set() for row in rows}
    for row in (row for row in rows if not row["same_rubric"]):
        pair = (row[side].removesuffix(" (grades)") for side in ("rater_a", "rater_b"))
        apart[row["bench"]].add(" and ".join(sorted(pair)))
    named = pyarrow.array([sorted(apart[r["bench"]]) for r in rows], pyarrow.list_(pyarrow.utf8()))
    kept = table.append_column("not_compared", named).filter(table["same_rubric"])
    return kept.drop_columns("same_rubric")


def _rater_names(
    reader: Reader, judges: Sequence[Version[Definition]], written: Sequence[str]
) -> list[str]:
    """Return the label of each judge or group of voters that the user named."""
    known = {f"{v.name}@v{v.number}": v.label for v in judges} | {v.label: v.label for v in judges}
    known |= {group: group for (group,) in reader.rows("audits.voter_groups")}
    refuse(
        [
            f"no judge or group of voters '{name}' is stored. {suggest(name, known.values())}"
            for name in written
            if name not in known
        ]
    )
    return list(dict.fromkeys(known[name] for name in written))
