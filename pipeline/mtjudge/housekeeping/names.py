"""Renames a model or a judge, and hides it."""

import json

from mtjudge.analysis.ratings.stored import refit_ratings_of
from mtjudge.config.definitions import Definition, Kind
from mtjudge.config.schema import VERSIONED_NAME
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, suggest
from mtjudge.store.reader import Reader
from mtjudge.store.records import JobRecord
from mtjudge.store.writer import Writer

PROBE_PREFIX = "(probe) "
"""The models and benches that an audit makes for itself have names that start so."""
_KINDS: tuple[Kind, ...] = ("model", "judge")


def check_name(name: str) -> None:
    if not name or name != name.strip() or not name.isprintable():
        raise InputError(f"{name!r} cannot be a name. Give one line, with no space around it.")
    if name.startswith(PROBE_PREFIX):
        raise InputError(
            f"names that start with '{PROBE_PREFIX}' are kept for audits. Give another."
        )
    if VERSIONED_NAME.fullmatch(name):
        raise InputError(f"'{name}' reads as a stored version. Give a name without '@v'.")


def find_versions(versions: Versions, label: str, kind: str | None) -> list[Version[Definition]]:
    """Return every version of `NAME`, hidden or not, or the one that `NAME@vN` means."""
    if kind not in (None, *_KINDS):
        raise InputError(f"'{kind}' is no kind. Choose from: {', '.join(_KINDS)}.")
    kinds = [each for each in _KINDS if kind in (None, each)]
    of_kind = [v for v in versions.by_id.values() if v.kind in kinds]
    if one := next((v for v in of_kind if label == v.lasting_label), None):
        raise InputError(
            f"'{label}' is one measurement, and those of a version stay together. "
            f"Name '{one.name}' or '{one.name}@v{one.number}'."
        )
    stored = [v for v in of_kind if not v.is_earlier]
    found = [v for v in stored if label == v.name or v.is_known_as(label)]
    if len({version.kind for version in found}) > 1:
        raise InputError(f"'{label}' is a model and a judge. Add --kind model or --kind judge.")
    if not found:
        known = (v.label for v in stored if not v.name.startswith(PROBE_PREFIX))
        raise InputError(f"no {' or '.join(kinds)} '{label}' is stored. {suggest(label, known)}")
    return found


def rename(
    reader: Reader, writer: Writer, old: str, new: str, kind: str | None
) -> list[Version[Definition]]:
    """Return the versions that were renamed, as they were."""
    check_name(new)
    versions = reader.versions()
    found = find_versions(versions, old, kind)
    kind, name = found[0].kind, found[0].name
    if old != name:
        raise InputError(f"'{old}' is one version. Rename '{name}', which takes all of them along.")
    if versions.named(found[0].kind, new):
        raise InputError(
            f"a {kind} '{new}' is stored already. Choose another name, or rename that one first."
        )
    writer.change("housekeeping.rename", kind=kind, old=old, new=new)
    # A probe has the judge's own model reword answers, under a name that follows the judge's.
    if kind == "judge" and not versions.named("model", PROBE_PREFIX + new):
        probes = {"old": PROBE_PREFIX + old, "new": PROBE_PREFIX + new}
        writer.change("housekeeping.rename", kind="model", **probes)
    labels = {old: new} | {f"{old}@v{v.number}": f"{new}@v{v.number}" for v in found}
    renamed = {f"{kind} {before}": f"{kind} {after}" for before, after in labels.items()}
    for job in map(JobRecord._make, reader.rows("jobs.open")):
        work = sorted(renamed.get(each, each) for each in json.loads(job.work))
        writer.change("housekeeping.set_job_work", job=job.job_id, work=json.dumps(work))
    return found


def hide(
    reader: Reader, writer: Writer, label: str, is_hidden: bool, kind: str | None
) -> list[Version[Definition]]:
    """Return the versions that the label means, as they were."""
    versions = reader.versions()
    found = find_versions(versions, label, kind)
    measurements = (each for version in found for each in versions.measurements(version))
    if ids := [each.id for each in measurements if each.is_hidden != is_hidden]:
        writer.change("housekeeping.hide", ids=ids, hidden=is_hidden)
        refit_ratings_of(reader, writer, ids)
    return found
