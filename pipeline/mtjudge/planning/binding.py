"""Ties each name of a checked sweep to a stored version, or to a new one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from mtjudge.checks.environments import ENVIRONMENTS
from mtjudge.config.definitions import (
    FROM_LOGS,
    Definition,
    JudgeDefinition,
    Kind,
    ModelDefinition,
    imported,
)
from mtjudge.config.matrix import FROM_MATRIX
from mtjudge.config.schema import JudgeSpec, ModelSpec
from mtjudge.config.versions import Version, Versions
from mtjudge.errors import InputError, refuse, some
from mtjudge.judging.overrides import review_cells, review_wording
from mtjudge.planning.adaptive.tournament import Tournament
from mtjudge.planning.bound_sweep import BoundSweep, Caller
from mtjudge.planning.checked_sweep import CheckedSweep, Entry, Picks
from mtjudge.planning.definitions import as_stored
from mtjudge.planning.lineups import lineups
from mtjudge.planning.logs import MODEL_OF_A_LOG, with_stored
from mtjudge.planning.measurements import measurement_for
from mtjudge.planning.names import kind_of, stored_under_another_name, without_hidden
from mtjudge.planning.samples import Samples
from mtjudge.planning.where import fits
from mtjudge.providers.known_models import family_of
from mtjudge.store.keys import NOBODY, Lineup
from mtjudge.store.reader import Reader
from mtjudge.store.records import Use

USUAL_SHARE = 0.1


def bind(sweep: CheckedSweep, reader: Reader, to_leave: Collection[int] = ()) -> BoundSweep:
    """The measurements in `to_leave` must stay as they are, so a copy of each takes its place."""
    versions = reader.versions()
    log = sweep.log
    sweep = with_stored(sweep, log, reader, versions) if log else without_hidden(sweep, versions)
    on_names = list(stored_under_another_name(sweep, versions))
    entries, on_rubrics = _check_rubrics(sweep, versions)
    definition = sweep.bench.definition(sweep.bench_questions)
    bench = versions.adopt("bench", sweep.bench.name, definition)
    stored = _StoredModels(sweep, versions)
    environment = ENVIRONMENTS.get(sweep.bench.defaults.environment or "")
    callers: dict[int, Caller] = {}
    samples = Samples()
    ids: dict[Kind, dict[str, int]] = {"model": {}, "judge": {}}
    for entry in entries:
        kind, label, where = kind_of(entry), entry.spec.label, sweep.origin.at(*entry.keys)
        if entry.definition and entry.endpoint:
            measurement = None
            if isinstance(entry.spec, ModelSpec):
                same = versions.defined_as(kind, label, entry.definition)
                made = versions.measurements(same) if same else []
                measurement, resumed = measurement_for(entry.spec, made, sweep.fresh, reader)
                on_names += filter(None, [resumed])
            stays = kind == "judge" and label in sweep.keeps_current
            version = versions.adopt(kind, label, entry.definition, measurement, not stays)
            if version.id in to_leave:
                version = versions.measure_again(version, version.measurement)
            id_ = version.id
            lineage, own_tools = (
                _lineage(version, versions),
                environment if kind == "model" else None,
            )
            callers[id_] = Caller(version, entry.spec, entry.endpoint, lineage, own_tools)
        else:
            id_ = stored.from_log(label) if log else stored.listed(label, where)
        if id_ in ids[kind].values():
            raise InputError(
                f"{where}: '{label}' is the same version as an earlier entry. Remove one."
            )
        ids[kind][label] = id_
        if isinstance(entry.spec, ModelSpec):
            samples[id_] = entry.spec.samples or sweep.spec.samples
    baselines = {
        ids["model"].get(name) or stored.from_bench(name): categories
        for name, categories in sweep.baselines
    }
    samples |= {id_: 1 for id_ in baselines if id_ not in samples}
    for id_ in (id_ for id_ in stored.labels if samples[id_] > 1):
        [(most,)] = reader.rows("planning.stored_samples", model=id_)
        samples[id_] = min(samples[id_], most)
    judges, models = [*ids["judge"].values()], [*ids["model"].values()]
    graders = _graders(sweep, [callers[judge] for judge in judges])
    wanted = lineups(sweep.modes, judges, models, baselines, samples, graders)
    picks: Picks = {}
    if sweep.earlier_judge and sweep.earlier_judge.work is not None:
        [judge] = judges
        picks = {
            at: [each for each in own if not (graders and each[1])]
            for at, own in sweep.earlier_judge.work.items()
            if at[0] in sweep.questions
        }
        answers = (
            Lineup(NOBODY, m, NOBODY, n) for m in models for n in samples.of_lineup(m, NOBODY)
        )
        judged = (Lineup(judge, *pair) for pair in sorted(set().union(*picks.values())))
        wanted = dict.fromkeys([*answers, *judged], ())
    tournaments = [
        _tournament(sweep, bench.id, callers[judge], models)
        for judge in judges
        if "pairwise-adaptive" in sweep.modes and judge not in graders
    ]
    uses = [
        use._replace(becomes_current=caller.name not in sweep.keeps_current)
        for caller in callers.values()
        for use in _uses(caller, versions, sweep.origin.matrix_keys.get(caller.name, ()))
    ]
    supplied = stored.labels if log else stored.published
    uses += [Use(bench), *(Use(versions.by_id[id_]) for id_ in supplied)]
    notices = [*dict.fromkeys(sweep.notices), *on_rubrics, *on_names, *versions.changes]
    notices += _changed_urls(callers)
    notices += _shared_families(callers, [versions.by_id[id_] for id_ in stored.labels])
    work = stored.labels, stored.published, samples, wanted, picks, tournaments
    own = _own_questions(sweep, ids["model"], reader)
    return BoundSweep(sweep, versions, bench, callers, *work, uses, notices, own)


def _uses(caller: Caller, versions: Versions, varied: Sequence[str]) -> Iterator[Use]:
    """Going back to an earlier measurement leaves the latest one on the boards."""
    meta = caller.spec.meta
    if caller.version.kind == "model" and (keys := [key for key in varied if key in meta]):
        meta = meta | {FROM_MATRIX: [*keys]}
    # One that has no key, and needs none, keeps the URL that it was last called at.
    about = meta, caller.url_digest or caller.version.url_digest
    yield Use(caller.version, *about)
    yield Use(versions.measurements(caller.version)[-1], *about)


def _own_questions(
    sweep: CheckedSweep, models: Mapping[str, int], reader: Reader
) -> dict[int, set[int]]:
    if sweep.bench.source not in FROM_LOGS:
        return {}
    own = {id_: set[int]() for id_ in models.values()}
    for key, conversation in sweep.logged.items():
        own[models[conversation.model]].add(key)
    for id_ in () if sweep.log else own:
        own[id_].update(key for (key,) in reader.rows("planning.answered", model=id_))
    return own


def _graders(sweep: CheckedSweep, judges: Sequence[Caller]) -> set[int]:
    """Return the judges that look at one answer at a time, and so have no part in a match."""
    graders = {
        judge.version.id: judge.name
        for judge in judges
        if isinstance(own := judge.version.definition, JudgeDefinition)
        and (own.check or own.criteria)
    }
    if graders and "single" not in sweep.modes:
        raise InputError(
            f"{sweep.origin.at('modes')}: a judge with 'check' or 'criteria' gives grades only, so "
            f"{some([*graders.values()])} would have nothing to do. Add 'single' to 'modes'."
        )
    return set(graders)


def _check_rubrics(sweep: CheckedSweep, versions: Versions) -> tuple[list[Entry], list[str]]:
    """Check each rubric, which may say more if its judge is stored. Return notices too."""
    entries, problems, notices = [], list[str](), list[str]()
    for entry in sweep.entries:
        spec, judge = entry.spec, entry.definition
        if isinstance(spec, JudgeSpec) and isinstance(judge, JudgeDefinition) and spec.rubric:
            own = sorted(versions.named("judge", spec.label), key=lambda v: not v.is_current)
            stored = [version.definition for version in own]
            stored += [sweep.earlier_judge.judge] if sweep.earlier_judge else []
            judge = as_stored(judge, stored)
            where = sweep.origin.at(*entry.keys, "rubric")
            for text, is_problem in review_wording(spec.label, judge, stored):
                (problems if is_problem else notices).append(f"{where}: {text}")
        if isinstance(judge, JudgeDefinition) and judge.filled:
            asked = [each for each in sweep.questions.values() if fits(each, judge.where or {})]
            # A stored judge's placeholder is no typo, though a whole day's log may lack it.
            is_known = any(v.definition == judge for v in versions.named("judge", spec.label))
            for text, is_problem in review_cells(sweep.bench, judge, asked):
                into = problems if is_problem and not (sweep.log and is_known) else notices
                into.append(f"{sweep.origin.at(*entry.keys, 'rubric')}: {text}")
        entries.append(replace(entry, definition=judge))
    refuse(problems)
    return entries, notices


class _StoredModels:
    """The models that are never called."""

    def __init__(self, sweep: CheckedSweep, versions: Versions) -> None:
        self._bench, self._versions = sweep.bench, versions
        self.labels: dict[int, str] = {}
        self.published: dict[int, Mapping[str, str]] = {}

    def listed(self, label: str, where: str) -> int:
        if label in self._bench.published and not self._versions.named("model", label):
            return self.from_bench(label)
        try:
            id_ = self._versions.find("model", label).id
        except InputError as problem:
            raise InputError(
                f"{where}: {problem} To call it, add 'model: provider/model'."
            ) from None
        self.labels[id_] = label
        return id_

    def from_log(self, name: str) -> int:
        id_ = self._versions.adopt("model", name, MODEL_OF_A_LOG).id
        self.labels[id_] = name
        return id_

    def from_bench(self, name: str) -> int:
        answers = self._bench.published[name]()
        # As an import of the same file defines it, so that the two are one version.
        definition = imported({(id_, 1): text for id_, text in answers.items()})
        id_ = self._versions.adopt("model", name, definition).id
        self.labels[id_], self.published[id_] = name, answers
        return id_


def _tournament(sweep: CheckedSweep, bench: int, judge: Caller, models: list[int]) -> Tournament:
    stated = sweep.spec.adaptive
    share = stated.share or (None if stated.width else USUAL_SHARE)
    where = getattr(judge.version.definition, "where", None) or {}
    turns = {key: each.asked_turns for key, each in sweep.questions.items() if fits(each, where)}
    return Tournament(
        bench, judge.version.id, models, list(turns), share, stated.width, stated.seed, turns
    )


def _lineage(
    version: Version[ModelDefinition | JudgeDefinition], versions: Versions
) -> tuple[int, ...]:
    weights = {"model", "revision"}
    return tuple(
        other.id
        for other in versions.by_id.values()
        if (other.kind, other.name) == (version.kind, version.name)
        and all(
            getattr(other.definition, f, None) == getattr(version.definition, f) for f in weights
        )
    )


def _shared_families(
    callers: Mapping[int, Caller], stored: list[Version[Definition]]
) -> Iterator[str]:
    def of_caller(caller: Caller) -> str:
        return family_of(caller.version.definition.model, caller.spec.meta)

    families = {v.name: family_of(getattr(v.definition, "model", v.name), v.meta) for v in stored}
    families |= {c.name: of_caller(c) for c in callers.values() if c.role == "candidate"}
    for judge in (caller for caller in callers.values() if caller.role == "judge"):
        if related := [name for name, family in families.items() if family == of_caller(judge)]:
            yield (
                f"The judge {judge.name} is of one family with {some(related)}, and may favour it. "
                "With a second judge, `mtjudge audit self-preference` measures that."
            )


def _changed_urls(callers: Mapping[int, Caller]) -> Iterator[str]:
    moved = [
        caller.name
        for caller in callers.values()
        if caller.url_digest and caller.version.url_digest not in (None, caller.url_digest)
    ]
    if moved:
        yield (
            f"The URL has changed for {some(moved)}. Stored results are being kept. "
            "If other weights are served there, set 'revision' to start a new version."
        )
