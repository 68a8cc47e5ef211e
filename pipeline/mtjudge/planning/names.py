"""What the stored names say about a sweep's entries: that one is hidden, or is known already."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from mtjudge.config.definitions import Definition, Kind
from mtjudge.config.schema import JudgeSpec
from mtjudge.config.versions import Version, Versions, differences
from mtjudge.errors import InputError, some
from mtjudge.planning.checked_sweep import CheckedSweep, Entry


def kind_of(entry: Entry) -> Kind:
    return "judge" if isinstance(entry.spec, JudgeSpec) else "model"


def without_hidden(sweep: CheckedSweep, versions: Versions) -> CheckedSweep:
    """Leave out the hidden models and judges, since nobody would see what they cost money for."""
    hidden = [version for version in versions.by_id.values() if version.is_hidden]
    found = [(e, next((v for v in hidden if _is_entry(v, e)), None)) for e in sweep.entries]
    kept = [entry for entry, version in found if not version]
    left_out = [(entry, version) for entry, version in found if version]
    if not left_out:
        return sweep
    baselines = {("model", baseline.name) for baseline in sweep.baselines}
    for entry, version in left_out:
        if (version.kind, entry.spec.label) in baselines or version.kind not in map(kind_of, kept):
            raise InputError(
                f"{sweep.origin.at(*entry.keys)}: '{entry.spec.label}' is hidden, and the sweep "
                f"cannot do without it. {version.how_to_show}"
            )
    names = some([entry.spec.label for entry, _ in left_out])
    notice = f"Hidden, and so left out of this sweep: {names}. {left_out[0][1].how_to_show}"
    return replace(sweep, entries=kept, notices=[*sweep.notices, notice])


def stored_under_another_name(sweep: CheckedSweep, versions: Versions) -> Iterator[str]:
    """Yield a notice for each new name whose very definition is stored, outside the sweep."""
    listed = {each.label for each in (*sweep.spec.models, *sweep.spec.judges)}
    others = [v for v in reversed(versions.by_id.values()) if v.name not in listed]
    for entry in sweep.entries:
        name, kind = entry.spec.label, kind_of(entry)
        if versions.named(kind, name):
            continue
        if twin := next((v for v in others if v.kind == kind and _is_defined_as(v, entry)), None):
            yield (
                f"The new {kind} '{name}' has exactly the definition of '{twin.label}', and its "
                "calls will be paid for again. If the two are one, stop and run: "
                f"{shlex.join(['mtjudge', 'rename', twin.name, name])}"
            )


def _is_entry(version: Version[Definition], entry: Entry) -> bool:
    if version.kind != kind_of(entry):
        return False
    if entry.definition is None:
        return version.is_known_as(entry.spec.label)
    return version.name == entry.spec.label and _is_defined_as(version, entry)


def _is_defined_as(version: Version[Definition], entry: Entry) -> bool:
    stored, stated = version.definition, entry.definition
    if stated is None or getattr(stored, "model", None) != stated.model:
        return False
    return not differences(stored, stated)
