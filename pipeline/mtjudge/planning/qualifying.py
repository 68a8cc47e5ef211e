"""The sweep that `qualify` runs: a labelled set as a bench, and judges as they really are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mtjudge.benches.bench import Bench
from mtjudge.benches.files.labelled_files import LabelledSet
from mtjudge.benches.question_file import DEFAULTS
from mtjudge.config.definitions import PROBE, JudgeDefinition, digest
from mtjudge.config.schema import VERSIONED_NAME, CallerSpec, JudgeSpec, SweepSpec
from mtjudge.config.sweep import Origin, Sweep, derive, unpack
from mtjudge.config.value_types import Mode, model_key
from mtjudge.config.versions import Version, Versions, differences
from mtjudge.errors import InputError, refuse, suggest
from mtjudge.judging.overrides import review
from mtjudge.planning.checked_sweep import CheckedSweep, Entry, check
from mtjudge.planning.definitions import as_stored, define, following, in_orders
from mtjudge.planning.part import Part
from mtjudge.planning.where import fits

_WHAT_IS_CALLED = {"model", "revision", "params", "output"}
_HOW_TO_REACH = {*CallerSpec.model_fields} - {"name", *_WHAT_IS_CALLED}
Chosen = JudgeSpec | Version[Any]
"""A judge as a sweep or a flag states it, or else as it is stored."""


def choose_judges(names: Sequence[str], sweep: Sweep | None, versions: Versions) -> list[Chosen]:
    """A name means the sweep's judge, or else the stored one, or else a new `provider/model`."""
    listed = unpack(sweep)[0].judges if sweep else ()
    chosen = [_named(name, listed, versions) for name in dict.fromkeys(names)]
    if not (chosen := chosen or [judge for judge in listed if judge.model]):
        raise InputError("Name a judge with -j PROVIDER/MODEL, or a sweep file that has one.")
    labels = [each.name if isinstance(each, Version) else each.label for each in chosen]
    for name in (name for name in labels if labels.count(name) > 1):
        raise InputError(
            f"-j: two of the judges go by the name '{name}'. Qualify one at a time, and then "
            "set them side by side with `mtjudge compare-judges`."
        )
    return chosen


def _named(name: str, listed: Sequence[JudgeSpec], versions: Versions) -> Chosen:
    stored = versions.shown("judge")
    found: list[Chosen] = [j for j in listed if name == j.label]
    found = found or [j for j in listed if j.model == model_key(name)]
    if found[1:]:
        raise InputError(f"-j: several of the sweep's judges call {name}. Give one's name.")
    if not found and (versions.named("judge", name) or VERSIONED_NAME.fullmatch(name)):
        found = [versions.find("judge", name)]
    if not found:
        try:
            new = JudgeSpec(model=name)
        except ValueError:
            advice = suggest(name, [*(j.label for j in listed), *(v.label for v in stored)])
            raise InputError(
                f"-j: '{name}' is not 'provider/model', or the name of a judge. {advice}"
            ) from None
        own = (v for v in stored if v.label == new.label)
        found = [next((v for v in own if getattr(v.definition, "model", "") == new.model), new)]
    [judge] = found
    stated = judge.definition if isinstance(judge, Version) else judge
    if not hasattr(stated, "model") or getattr(stated, "check", None):
        raise InputError(f"-j: '{name}' is a check, or was imported. Name a judge that is a model.")
    return judge


def spec_for(
    labelled: LabelledSet, judges: Sequence[Chosen], sweep: Sweep | None
) -> tuple[SweepSpec, Origin]:
    """The judges are stated with no method, which may suit only the bench that it was made for."""
    listed = {judge.label: judge for judge in (unpack(sweep)[0].judges if sweep else ())}
    plain = []
    for judge in judges:
        if isinstance(judge, JudgeSpec):
            own = judge.model_dump(include={"name", *_WHAT_IS_CALLED, *_HOW_TO_REACH})
        else:
            own = {"name": judge.name, "meta": judge.meta or {}}
            if same := listed.get(judge.name):
                own |= same.model_dump(include=_HOW_TO_REACH, exclude_unset=True)
            own |= judge.definition.model_dump(include=_WHAT_IS_CALLED, exclude_none=True)
        plain.append(own)
    models = [{"name": name} for name in _answers(labelled)]
    keys = {"models": models, "judges": plain, "modes": [_mode(labelled)]}
    return derive(sweep, bench=_bench_name(labelled), **keys)


def check_with_methods(
    spec: SweepSpec,
    origin: Origin,
    labelled: LabelledSet,
    judges: Sequence[Chosen],
    sweep: Sweep | None,
    versions: Versions,
    part: Part,
    will_call: bool,
) -> CheckedSweep:
    """Check the sweep of `spec_for`, and give each judge its whole definition back."""
    published = {name: said.copy for name, said in _answers(labelled).items()}
    questions = [item.question for item in labelled.items]
    bench = Bench(_bench_name(labelled), PROBE, questions, DEFAULTS, labelled.notices, published)
    checked = check(spec, origin, lambda _: bench, will_call=will_call, judging=True, part=part)
    entries, notices, problems = [], [*labelled.notices], list[str]()
    for entry in checked.entries:
        if entry.keys[0] == "judges":
            whole = _whole(judges[int(entry.keys[1])], entry, sweep, versions)
            for text, is_problem in _misfits(whole, labelled, bench):
                (problems if is_problem else notices).append(f"{entry.spec.label}: {text}")
            entry = replace(entry, definition=whole)
        entries.append(entry)
    refuse(problems)
    return replace(checked, entries=entries, notices=notices)


def _bench_name(labelled: LabelledSet) -> str:
    return f"(probe) qualify {labelled.name}"


def _mode(labelled: LabelledSet) -> Mode:
    return "pairwise-all" if labelled.has_pairs else "single"


def _answers(labelled: LabelledSet) -> dict[str, dict[str, str]]:
    """Return each side's answers by id, under the name of a model that no board shows."""
    ids = [item.question.id for item in labelled.items]
    sides = zip(*(item.answers for item in labelled.items), strict=True)
    said = [dict(zip(ids, side, strict=True)) for side in sides]
    return {f"(probe) answer {'AB'[n]} {digest(said)[:8]}": own for n, own in enumerate(said)}


def _whole(judge: Chosen, entry: Entry, sweep: Sweep | None, versions: Versions) -> JudgeDefinition:
    stored = versions.named("judge", entry.spec.label)
    if isinstance(judge, Version):
        whole = judge.definition
    elif sweep and judge in (listed := unpack(sweep))[0].judges:
        spec, origin = listed
        stated = judge.model_copy(update={"revision": entry.spec.revision})
        keys = "judges", spec.judges.index(judge)
        whole = define(stated, origin, keys, lambda _: None, unit=spec.unit)
        assert isinstance(whole, JudgeDefinition)
        whole = as_stored(in_orders(whole, spec.orders), [version.definition for version in stored])
        # A judge that `rejudge` made has prompts that its entry in the sweep does not state.
        for own in (version.definition for version in stored if version.is_current):
            is_known = versions.defined_as("judge", judge.label, whole)
            if not is_known and not differences(own, following(own, whole, judge)):
                whole = own
    else:
        whole = entry.definition
    assert isinstance(whole, JudgeDefinition)
    return whole


def _misfits(
    judge: JudgeDefinition, labelled: LabelledSet, bench: Bench
) -> Iterator[tuple[str, bool]]:
    """Yield each thing that is amiss, and whether it stops the run."""
    if labelled.has_pairs and judge.criteria:
        yield "a judge with 'criteria' compares no pairs. Give --set labelled grades.", True
        return
    if not all(fits(question, judge.where or {}) for question in bench.questions):
        yield "its 'where' leaves out rows of this set. Give --set a file of rows that fit.", True
    if not (judge.prompts or judge.rubric_prompts):
        yield "it has no prompts of its own, so it gets mtjudge's general ones.", False
    if judge.references is not None:
        yield "its 'references' are for another bench, so it is shown none here.", False
        bench = replace(bench, questions=[replace(q, reference=()) for q in bench.questions])
    subsets = {"", *(question.category.lower() for question in bench.questions)}
    prompts = {k: v for k, v in judge.prompts.items() if k.partition(":")[2] in subsets}
    here = judge.model_copy(update={"references": None, "prompts": prompts})
    yield from (found for _, found in review([_mode(labelled)], bench, here, bench.questions, True))
    if not labelled.has_pairs:
        yield from ((text, True) for text in _other_scale(judge, labelled))


def _other_scale(judge: JudgeDefinition, labelled: LabelledSet) -> Iterator[str]:
    if labelled.items[0].label in ("pass", "fail"):
        if judge.pass_mark is None:
            yield (
                "the labels are pass and fail, but it gives scores. "
                "In a sweep file, give it 'pass', or a 'rubric' with 'scale: pass-fail'."
            )
        return
    grades, (low, high) = [float(i.label) for i in labelled.items], judge.scale or DEFAULTS.scale
    # Labels from 1 to 5 fit within 1 to 10, and would make a good judge look bad.
    if min(grades) < low or not (low + high) / 2 < max(grades) <= high:
        yield (
            f"the labels run from {min(grades):g} to {max(grades):g}, but it grades from {low:g} "
            f"to {high:g}. In a sweep file, give it a 'rubric' with the labels' 'scale'. If they "
            "are on its scale, label some good answers too."
        )
