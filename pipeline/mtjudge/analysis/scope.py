"""Which bench, judge and kind of result a question is about, where the user did not say."""

from collections.abc import Iterable
from typing import Literal

from mtjudge.config.definitions import BenchDefinition, Definition
from mtjudge.config.schema import Scale
from mtjudge.config.versions import Version
from mtjudge.errors import InputError, some

Basis = Literal["grades", "matches"]


def the_one(candidates: Iterable[Version[Definition]], flag: str) -> Version[Definition]:
    """A current version outranks the others."""
    found = list({version.id: version for version in candidates}.values())
    found = [version for version in found if version.is_current] or found
    if len(found) > 1:
        labels = some(sorted(version.label for version in found))
        raise InputError(f"there are results for {labels}. Name one with {flag}.")
    return found[0]


def scale_of(bench: Version[Definition], judge: Version[Definition]) -> Scale:
    assert isinstance(bench.definition, BenchDefinition)
    return getattr(judge.definition, "scale", None) or bench.definition.defaults.scale


def check_basis(on: str | None) -> None:
    if on not in (None, "grades", "matches"):
        raise InputError(f"cannot compare on '{on}'. Choose from: grades, matches.")
