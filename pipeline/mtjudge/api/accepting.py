"""Pinning a model's results as the ones that a gate holds it against."""

import getpass
import shlex
from collections.abc import Iterator
from pathlib import Path

import pyarrow

from mtjudge.analysis.gate.findings import Stored
from mtjudge.analysis.selection import no_matches
from mtjudge.api.housekeeping import in_one_transaction
from mtjudge.display import coverage, well_formed
from mtjudge.errors import InputError, refuse
from mtjudge.store.connections import check_exists
from mtjudge.store.reader import Reader
from mtjudge.store.records import now

LONGEST_NOTE = 1000


def accept(
    path: Path, label: str, bench: str | None, note: str | None, by: str | None
) -> pyarrow.Table:
    note = well_formed(note or "").strip() or None
    by = well_formed(by or "").strip() or _login_name()
    if max(len(note or ""), len(by)) > LONGEST_NOTE:
        raise InputError(f"--note and --by take at most {LONGEST_NOTE:,} characters each.")
    check_exists(path)
    with in_one_transaction(path) as (db, writer):
        versions = (reader := Reader(db)).versions()
        model, only = versions.find("model", label), bench and versions.find("bench", bench)
        found = [
            (versions.by_id[id_], has_grades, run)
            for id_, has_grades, *run in reader.rows("gate.judged_on", model=model.id)
            if not only or versions.by_id[id_].name == only.name
        ]
        if not found:
            on = f" on {bench}" if bench else ""
            raise InputError(f"'{label}' has no judged results{on} to accept. Run its sweep first.")
        judged = [(on, run) for on, has_grades, run in found if has_grades or not no_matches([on])]
        if not judged:
            why = no_matches(on for on, _, _ in found)
            raise InputError(f"'{label}' has no grades or matches for a gate to use. {why}")
        refuse([lack for on, run in judged for lack in _incomplete(reader, model, on, *run)])
        at = now()
        for each, _ in judged:
            writer.change("gate.accept", model=model.id, bench=each.id, at=at, by=by, note=note)
    about = {"model": model.name, "results": model.lasting_label, "measurement": model.measurement}
    about_it = {"accepted_at": at, "accepted_by": by, "note": note}
    return pyarrow.Table.from_pylist([{"bench": on.name, **about, **about_it} for on, _ in judged])


def _incomplete(
    reader: Reader, model: Stored, bench: Stored, run: int | None, status: str, command: str | None
) -> Iterator[str]:
    """A complete run lacks no more than its sweep allows. Otherwise the model must lack none."""
    if run is None or status == "complete":
        return
    own = [row for row in reader.dicts("gate.tallies", run=run) if row["model_id"] == model.id]
    ok, wanted = (sum(row[field] for row in own) for field in ("ok", "wanted"))
    if ok < wanted:
        again = f"`{command}`" if command else "its sweep or gate"
        yield (
            f"{shlex.quote(model.label)} has only {coverage(ok, wanted)} results on {bench.name}, "
            f"so it cannot be accepted. Run {again} again to finish it. "
            f"`mtjudge status --run {run}` says what is missing."
        )


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
