"""A gate's rules for each judge, and what the other side needs before it can be compared."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from mtjudge.analysis.gate.findings import JudgeRules, Stored
from mtjudge.analysis.gate.rules import Limit
from mtjudge.analysis.selection import Basis, scale_of
from mtjudge.benches.bench import select
from mtjudge.config.definitions import JudgeDefinition
from mtjudge.config.schema import VERSIONED_NAME, ModelSpec, Selection
from mtjudge.config.value_types import Mode, Scale
from mtjudge.errors import InputError, refuse, some, suggest
from mtjudge.planning.bound_sweep import BoundSweep
from mtjudge.planning.checked_sweep import CheckedSweep, Entry
from mtjudge.planning.lineups import Baseline
from mtjudge.store import earlier_runs
from mtjudge.store.reader import Reader

_USUAL_SHARE, _LAX_SHARE = 1 / 30, 1 / 5
"""Shares of a judge's scale: the usual `max_drop`, and one that is large enough to warn of."""
_WIN_RATES, _HALF_A_WIN = (0.0, 1.0), 0.5


def basis_of(sweep: CheckedSweep) -> Basis:
    return "grades" if "single" in sweep.modes else "matches"


def gated_names(sweep: CheckedSweep) -> list[str]:
    """A bench's own baseline is not gated, nor is a stored version, since neither can change."""
    models = (entry.spec for entry in sweep.entries if isinstance(entry.spec, ModelSpec))
    return [
        each.label
        for each in models
        if each.ways
        or not (each.label in sweep.bench.published or VERSIONED_NAME.fullmatch(each.label))
    ]


def rules_by_judge(sweep: BoundSweep) -> dict[str, JudgeRules]:
    """Return the rules under each judge that has rows to judge. Refuse any that cannot apply."""
    spec, has_grades = sweep.spec.gate, basis_of(sweep.checked) == "grades"
    judges = {
        caller.name: caller.version
        for id_, caller in sweep.callers.items()
        if caller.role == "judge" and sweep.limited_to.get(id_, True)
    }
    scales = {n: scale_of(sweep.bench, j) if has_grades else _WIN_RATES for n, j in judges.items()}
    refuse(list(_problems(sweep, scales)))
    least = {name: _min_score(spec.min_score, name, scale) for name, scale in scales.items()}
    marks = {name: getattr(judge.definition, "pass_mark", None) for name, judge in judges.items()}
    if all(mark is None for mark in marks.values()):
        marks = least
    rows = _must_pass(sweep, {n: j.id for n, j in judges.items() if marks[n] is not None})
    rules = {}
    for name, (low, high) in scales.items():
        stated = spec.max_drop.get(name) if isinstance(spec.max_drop, dict) else spec.max_drop
        span = high - low
        step = _step(judges[name], span) if has_grades else _HALF_A_WIN
        limit = Limit(span * _USUAL_SHARE if stated is None else stated, span, step)
        lax = (
            f"max_drop is {limit.max_drop:g}, which is {limit.max_drop / span:.0%} of the scale of "
            f"{name}. To give it its own limit: max_drop: {{{name}: {span * _USUAL_SHARE:.2g}}}"
        )
        warnings = [lax] if limit.max_drop >= _LAX_SHARE * span else []
        asked = len(sweep.limited_to.get(judges[name].id, sweep.questions))
        must_pass = rows.get(name, ())
        rules[name] = JudgeRules(asked, limit, least[name], marks[name], must_pass, warnings)
    return rules


def _step(judge: Stored, span: float) -> float:
    """A judge that is given a long scale, such as 0 to 100, still uses about ten of its marks."""
    if isinstance(judge.definition, JudgeDefinition) and judge.definition.criteria:
        return span / len(judge.definition.criteria)
    return min(span, max(1, span / 10))


def _min_score(stated: float | Mapping[str, float] | None, name: str, scale: Scale) -> float | None:
    least = stated.get(name) if isinstance(stated, Mapping) else stated
    return least if least is not None and scale[0] <= least <= scale[1] else None


def _problems(sweep: BoundSweep, scales: Mapping[str, Scale]) -> Iterator[str]:
    at, spec = sweep.checked.origin.at, sweep.spec.gate
    if not gated_names(sweep.checked):
        yield f"{at('models')}: a stored version or a bench's baseline is not gated. Add a model."
    if sweep.orders == "one" and basis_of(sweep.checked) == "matches":
        yield (
            f"{at('bench')}: this bench makes no matches to gate on. "
            "To gate on grades, add `modes: [single]`."
        )
    if not sweep.judge_ids:
        yield "--only or --skip leaves one model, which has no matches to be gated on. Keep two."
    elif not scales:
        yield f"{at('judges')}: no judge is for any of the rows that are asked. Check 'where'."
    known = [judge.label for judge in sweep.spec.judges]
    for key, stated in (("max_drop", spec.max_drop), ("min_score", spec.min_score)):
        for name in stated if isinstance(stated, dict) else ():
            if name not in known:
                yield f"{at('gate', key, name)}: no judge is named '{name}'. {suggest(name, known)}"
    held = {name for name in scales if _min_score(spec.min_score, name, scales[name]) is not None}
    if isinstance(spec.min_score, dict):
        at_fault = [name for name in spec.min_score if name in scales and name not in held]
    else:
        at_fault = [] if held or spec.min_score is None else list(scales)
    if at_fault:
        ranges = some([f"{name} ({scales[name][0]:g} to {scales[name][1]:g})" for name in at_fault])
        yield f"{at('gate', 'min_score')}: 'min_score' is off the scale of {ranges}. Put it on it."


def _must_pass(sweep: BoundSweep, marked: Mapping[str, int]) -> dict[str, list[int]]:
    """Return the keys of the rows that must pass, under each of the judges with a pass mark."""
    if (stated := sweep.spec.gate.must_pass) is None:
        return {}
    where = sweep.checked.origin.at("gate", "must_pass")
    if basis_of(sweep.checked) != "grades":
        raise InputError(f"{where}: 'must_pass' needs grades. Add 'single' to 'modes'.")
    if not marked:
        raise InputError(
            f"{where}: 'must_pass' needs a pass mark. Give a judge 'pass', or the gate 'min_score'."
        )
    chosen = select(dict(sweep.checked.bench_questions), Selection(**stated.model_dump()), where)
    if not (keys := [key for key in sweep.questions if key in chosen]):
        raise InputError(f"{where}: the sweep asks none of these rows. Widen 'questions'.")
    own = {
        name: [key for key in keys if key in sweep.limited_to.get(id_, chosen)]
        for name, id_ in marked.items()
    }
    judged = set[int]().union(*own.values())
    if unjudged := [chosen[key].id for key in keys if key not in judged]:
        raise InputError(
            f"{where}: no judge with a pass mark is for the rows {some(unjudged)}. Check 'where'."
        )
    return own


def answered_by(old: Stored, sweep: CheckedSweep, reader: Reader) -> set[int]:
    """Return the keys of the questions that it has answered, as they are worded now."""
    answered = {key for (key,) in reader.rows("gate.answered_whole", model=old.id)}
    if lacking := {key: each for key, each in sweep.questions.items() if key not in answered}:
        same = earlier_runs.answers_to_the_same(reader, lacking, old.id)
        answered.update(record.key.question_key for record in same)
    return answered & sweep.questions.keys()


def judging_again(
    sweep: CheckedSweep, old: Stored, new: Stored, ran: Mapping[str, Stored], keys: Collection[int]
) -> CheckedSweep:
    """Return the sweep that has this one's judges judge the old side's answers. It asks no model.

    The old side is graded, or plays the baselines as the new one did, or else plays the new one.
    `ran` has the models of the run that is being gated, by their labels in the sweep.
    """
    by_name = {label: model.lasting_label for label, model in ran.items()}
    lasting = {each.name: by_name.get(each.name, each.name) for each in sweep.baselines}
    mode: Mode = "pairwise-all"
    labels, baselines = [old.lasting_label, new.lasting_label], list[Baseline]()
    if basis_of(sweep) == "grades":
        mode, labels = "single", labels[:1]
    elif lasting and not {*labels} & {*lasting.values()}:
        mode, labels = "pairwise-baseline", [old.lasting_label, *lasting.values()]
        baselines = [each._replace(name=lasting[each.name]) for each in sweep.baselines]
    own = [each for each in sweep.spec.models if each.label == new.name]
    samples = next((each.samples for each in own), None)
    models = [Entry(("models",), ModelSpec(name=n, samples=samples), None, None) for n in labels]
    return replace(
        sweep,
        questions={key: each for key, each in sweep.questions.items() if key in keys},
        modes=(mode,),
        baselines=baselines,
        entries=[*models, *(e for e in sweep.entries if not isinstance(e.spec, ModelSpec))],
        notices=[f"The judges now judge the stored answers of {old.label}, to compare them."],
        is_whole=False,
    )
