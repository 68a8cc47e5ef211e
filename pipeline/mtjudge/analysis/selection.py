"""Which bench, judge, questions and models a figure covers."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from mtjudge.config.definitions import BenchDefinition, Definition, Kind
from mtjudge.config.value_types import Scale
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.store.reader import Reader

Basis = Literal["grades", "matches"]


class Selection(NamedTuple):
    """The questions and models behind a table. The fields are named as the queries name them."""

    bench: int
    run: int
    """This is 0 where the selection is not limited to one run."""
    questions: Sequence[int]
    models: Sequence[int]


def select(reader: Reader, bench: int, run: int = 0, slice_: str = "all") -> Selection:
    [(questions, models)] = reader.rows(
        "selection.questions_and_models", bench=bench, run=run, slice=slice_
    )
    return Selection(bench, run, questions or [], models or [])


def find_models(
    reader: Reader, patterns: Sequence[str], run: int, all_versions: bool
) -> list[Version[Definition]]:
    """Return the run's models, or else the current ones, that match. With no pattern, all do."""
    by_id = reader.versions().by_id
    stored = [by_id[id_] for id_ in sorted(select(reader, bench=0, run=run).models)]
    shown = [model for model in stored if run or all_versions or model.is_current]
    problems = []
    for pattern in patterns:
        if any(is_matched(model, pattern) for model in shown):
            continue
        if any(is_matched(model, pattern) for model in stored):
            problems.append(
                f"'{pattern}' matches only earlier versions. "
                "Name their run with --run, or add --all-versions to `results`."
            )
        elif any(model.is_earlier and model.is_known_as(pattern) for model in by_id.values()):
            problems.append(
                f"'{pattern}' is an earlier measurement. "
                "Name its run with --run, or add --history to `results`."
            )
        else:
            advice = suggest(pattern, [model.label for model in shown])
            problems.append(
                f"no model{f' of run {run}' if run else ''} matches '{pattern}'. {advice}"
            )
    refuse(problems)
    return [model for model in shown if any(is_matched(model, p) for p in patterns or ["*"])]


def is_matched(model: Version[Definition], pattern: str) -> bool:
    """A name that has brackets in it also matches itself."""
    names = model.name, model.label
    return model.is_known_as(pattern) or any(fnmatchcase(name, pattern) for name in names)


def the_one(candidates: Iterable[Version[Definition]], flag: str) -> Version[Definition]:
    """Return the only candidate, or the only current one. Otherwise ask the user for `flag`."""
    found = list({version.id: version for version in candidates}.values())
    found = [version for version in found if version.is_current] or found
    if len(found) > 1:
        labels = some(sorted(version.label for version in found))
        raise InputError(f"there are results for {labels}. Name one with {flag}.")
    return found[0]


def old_and_new(
    versions: Versions, kind: Kind, old: str, new: str
) -> tuple[Version[Definition], Version[Definition]]:
    """Return the two versions that are to be compared, which must differ."""
    first, second = versions.find(kind, old), versions.find(kind, new)
    if first is second:
        has_others = len(versions.named(kind, first.name)) > 1
        other = "version as NAME@vN" if has_others else kind
        raise InputError(f"'{old}' and '{new}' are one version. Name another {other}.")
    return first, second


def scale_of(bench: Version[Definition], judge: Version[Definition]) -> Scale:
    assert isinstance(bench.definition, BenchDefinition)
    return getattr(judge.definition, "scale", None) or bench.definition.defaults.scale


def no_matches(benches: Iterable[Version[Definition]]) -> str | None:
    """If these benches are all of the kind that makes no matches, say so, and what to do."""
    orders = {
        bench.label: bench.definition.defaults.orders
        for bench in benches
        if isinstance(bench.definition, BenchDefinition)
    }
    if {*orders.values()} != {"one"}:
        return None
    return (
        f"{some([*orders])} makes no matches: each model meets only the baseline, in one order. "
        "`mtjudge results` has the rates and their intervals. For grades, run it with "
        "`modes: [pairwise-baseline, single]`. For matches, run another bench."
    )


def check_basis(on: str | None) -> None:
    if on not in (None, "grades", "matches"):
        raise InputError(f"cannot compare on '{on}'. Choose from: grades, matches.")
